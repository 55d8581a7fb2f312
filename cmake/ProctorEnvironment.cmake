include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/private/Deferred.cmake")

# proctor_add_environment(<preset> [INHERITS <preset>...] [<keyword> <value>...]...)
#
# Names a set of environment and preload keywords, for the PRESETS of tests in any directory.
function(proctor_add_environment)
  _proctor_journal_call(preset ${ARGC})
  # A subdirectory that uses the preset ends before this directory's journal is written.
  get_property(home GLOBAL PROPERTY _proctor_journal_home)
  file(APPEND "${home}/presets" "${_proctor_record}")
endfunction()

# proctor_declare_variable(<NAME> [TYPE bool|int|number|path|string] [CHOICES <value>...]
#                          [DEFAULT <value>] [REQUIRED])
#
# Checks the variable's merged value before each test in this directory and below.
function(proctor_declare_variable)
  _proctor_journal_call(variable ${ARGC})
  set_property(DIRECTORY PROPERTY _proctor_declarer "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()
