# DISCOVER_CASES. CTest includes a script that asks `proctor discover` for the cases' tests.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Fixtures.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Scripts.cmake")

# Called when the directory ends, so that the cases take what the shared test has by then.
function(_proctor_discover)
  _proctor_speak_for_test()
  _proctor_recall(${_proctor_id} home is_isolated case_prefix case_style timing)
  _proctor_recall(${timing} case_limit)
  string(MD5 fixture "${test}")
  set(fixture "proctor-${fixture}")
  _proctor_test_property(setup "${test}" FIXTURES_SETUP)
  _proctor_test_property(required "${test}" FIXTURES_REQUIRED)
  _proctor_prepend(required ${fixture})

  # Resources are for the process that does the work; a case that only reads a result needs none.
  set(
    names
    LABELS
    DISABLED
    DEPENDS
    FIXTURES_SETUP
    FIXTURES_CLEANUP
    SKIP_RETURN_CODE
  )
  list(APPEND names TIMEOUT_SIGNAL_NAME TIMEOUT_SIGNAL_GRACE_PERIOD)
  _proctor_get(others _proctor_plain_properties)
  if(NOT is_isolated)
    list(REMOVE_ITEM others PROCESSORS COST)
  endif()
  _proctor_value(json "${required}")
  _proctor_value(limit "${case_limit}")
  set(pairs "\"FIXTURES_REQUIRED\", ${json}, \"TIMEOUT\", ${limit}")
  foreach(name IN LISTS names others)
    _proctor_test_property(value "${test}" ${name})
    if(NOT value STREQUAL "")
      _proctor_value(json "${value}")
      string(APPEND pairs ", \"${name}\", ${json}")
    endif()
  endforeach()
  _proctor_literal(prefix "${case_prefix}")
  set(json ",\n  \"case_tests\": {\"prefix\": ${prefix}${case_style}, \"properties\": [${pairs}]}")
  _proctor_extend(links "${json}")

  _proctor_prepend(setup ${fixture})
  set_tests_properties("${test}" PROPERTIES FIXTURES_SETUP "${setup}")
  _proctor_write_discovery_script("${home}" "${case_prefix}")
endfunction()

function(_proctor_write_discovery_script home prefix)
  _proctor_script_preamble(script discover "${home}" discover)
  _proctor_quote(prefix "${prefix}")
  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/discover.cmake.in" rest)
  string(CONFIGURE "${rest}" rest @ONLY)
  file(WRITE "${home}/discover.cmake" "${script}${rest}")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${home}/discover.cmake")
endfunction()
