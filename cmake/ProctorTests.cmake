include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/private/Matrix.cmake")

# proctor_add_execute_test(<name> COMMAND <program> [<argument>...] [<keyword> <value>...]...)
#
# Registers the test <name>, which runs a command under Proctor and sets up the fixture <name>.
function(proctor_add_execute_test)
  _proctor_take_arguments(proctor_add_execute_test ${ARGC})
  _proctor_parse(execute)
  if(_proctor_call MATCHES "MATRIX")
    _proctor_add_variants(execute)
  else()
    _proctor_add_test(execute)
  endif()
endfunction()

# proctor_add_validate_test(<name> TEST_PATHS <file>... [ARGS <argument>...] [...])
# proctor_add_validate_test(<name> COMMAND <program> [<argument>...] [...])
# proctor_add_validate_test(<name> COMPARE <actual> <expected> [...])
#
# Registers the test <name>.validate, which checks what the execute test <name> wrote.
function(proctor_add_validate_test)
  _proctor_take_arguments(proctor_add_validate_test ${ARGC})
  _proctor_parse(validate)
  _proctor_add_variants(validate)
endfunction()
