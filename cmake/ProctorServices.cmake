include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/private/Register.cmake")

# proctor_add_service(<name> COMMAND <program> [<argument>...]
#                     WAIT_FOR_OUTPUT <regex> | WAIT_FOR_FILE <path> | WAIT_FOR_PORT <port> [...])
#
# Registers the tests <name>.start and <name>.stop around the fixture <name>.
function(proctor_add_service)
  _proctor_take_arguments(proctor_add_service ${ARGC})
  _proctor_parse(service)
  _proctor_items(output WAIT_FOR_OUTPUT)
  _proctor_items(file WAIT_FOR_FILE)
  _proctor_items(port WAIT_FOR_PORT)
  if(NOT _proctor_name MATCHES "^[A-Za-z0-9_.+-]+$")
    _proctor_fail("a service's name may hold only letters, digits and _.+-")
  elseif("${output}${file}${port}" STREQUAL "")
    _proctor_fail("say how to tell that it is ready: WAIT_FOR_OUTPUT, WAIT_FOR_FILE or WAIT_FOR_PORT")
  endif()
  _proctor_add_test(service)

  _proctor_recall(${_proctor_id} home)
  _proctor_extend(directory "${CMAKE_CURRENT_BINARY_DIR}")
  set_property(GLOBAL PROPERTY _proctor_service_${_proctor_name} ${_proctor_id})
  set_property(TEST ${test} APPEND PROPERTY FIXTURES_SETUP ${_proctor_name})
  _proctor_test_property(labels ${test} LABELS)
  _proctor_decided(disabled disabled_${_proctor_id})
  _proctor_add_run(${_proctor_name}.stop "${home}" --stop)
  set_tests_properties(
    ${_proctor_name}.stop
    PROPERTIES
      FIXTURES_CLEANUP ${_proctor_name}
      LABELS "${labels}"
      SKIP_RETURN_CODE 77
      DISABLED "${disabled}"
  )
  # The services that it needs stay up until it has stopped.
  _proctor_items(required FIXTURES_REQUIRED)
  foreach(fixture IN LISTS required)
    _proctor_get(other "_proctor_service_${fixture}")
    if(other)
      set_property(TEST ${_proctor_name}.stop APPEND PROPERTY FIXTURES_REQUIRED ${fixture})
    endif()
  endforeach()
endfunction()
