# Lets a ctest that starts in a subdirectory use a service that is defined outside it.
#
# CTest reads only the directories below where it starts. So a directory that needs the service
# includes a script that registers it, unless it is registered already or is going to be: the
# service's own directory, and each one above that, say so before anything below them is read.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Fixtures.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Scripts.cmake")

function(_proctor_borrow_services borrower fixtures)
  foreach(fixture IN LISTS fixtures)
    _proctor_get(service "_proctor_service_${fixture}")
    _proctor_get(done "_proctor_borrowed_${borrower}/${fixture}")
    if(NOT service OR done)
      continue()
    endif()
    set_property(GLOBAL PROPERTY "_proctor_borrowed_${borrower}/${fixture}" TRUE)
    _proctor_recall(${service} directory home required lent)
    if(NOT directory STREQUAL borrower)
      if(NOT lent)
        _proctor_lend_service(${service} ${fixture})
      endif()
      set_property(
        DIRECTORY "${borrower}"
        APPEND
        PROPERTY TEST_INCLUDE_FILES "${home}/borrow.cmake"
      )
      _proctor_borrow_services("${borrower}" "${required}")
    endif()
  endforeach()
endfunction()

function(_proctor_lend_service id name)
  set_property(GLOBAL PROPERTY _proctor_${id}_lent TRUE)
  set(flag "_proctor_has_service_${id}")
  file(WRITE "${home}/defined.cmake" "set(${flag} TRUE)\n")
  while(NOT directory STREQUAL "")
    get_directory_property(others DIRECTORY "${directory}" TEST_INCLUDE_FILES)
    set_property(
      DIRECTORY "${directory}"
      PROPERTY TEST_INCLUDE_FILES "${home}/defined.cmake" ${others}
    )
    get_directory_property(directory DIRECTORY "${directory}" PARENT_DIRECTORY)
  endwhile()

  _proctor_script_preamble(script run "${home}" run)
  _proctor_plain_items(required "${required}")
  _proctor_quote(required "${required}")
  set(common "SKIP_RETURN_CODE 77 FIXTURES_REQUIRED ${required}")
  string(
    APPEND script
    "if(NOT ${flag})\n"
    "  set(${flag} TRUE)\n"
    "  add_test(${name}.start ${run})\n"
    "  add_test(${name}.stop ${run} --stop)\n"
    "  set_tests_properties(${name}.start PROPERTIES FIXTURES_SETUP ${name} ${common})\n"
    "  set_tests_properties(${name}.stop PROPERTIES FIXTURES_CLEANUP ${name} ${common})\n"
    "endif()\n"
  )
  file(WRITE "${home}/borrow.cmake" "${script}")
endfunction()
