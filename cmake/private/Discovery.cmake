# DISCOVER_CASES. CTest includes a script that asks `proctor discover` for the cases' tests.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Fixtures.cmake")

# `text` as a quoted argument in a CMake script.
function(_proctor_quote out text)
  string(REGEX REPLACE "[\\\"$]" "\\\\\\0" text "${text}")
  set(${out} "\"${text}\"" PARENT_SCOPE)
endfunction()

# Called when the directory ends, so that the cases take what the shared test has by then.
function(_proctor_discover)
  _proctor_speak_for_test()
  _proctor_recall(${_proctor_id} home body case_prefix case_style timing)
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
  if(NOT body MATCHES "\"isolate_cases\": true")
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

# How a CTest script starts that calls Proctor, and in `call` the words for `subcommand` on a spec.
function(_proctor_script_preamble out call home subcommand)
  _proctor_get(proctor _proctor_executable)
  _proctor_quote(proctor "${proctor}")
  _proctor_quote(spec "${home}/proctor-spec.json")
  set(${call} "${proctor} ${subcommand} ${spec} \${_proctor_config}" PARENT_SCOPE)
  set(script "set(_proctor_config \"\")\n")
  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(multi_config)
    string(APPEND script "string(TOUPPER \"\${CTEST_CONFIGURATION_TYPE}\" _proctor_asked)\n")
    foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES)
      string(TOUPPER "${config}" upper)
      string(APPEND script "if(_proctor_asked MATCHES \"^${upper}$\")\n")
      string(APPEND script "  set(_proctor_config \"--config=${config}\")\nendif()\n")
    endforeach()
  endif()
  set(${out} "${script}" PARENT_SCOPE)
endfunction()

function(_proctor_write_discovery_script home prefix)
  _proctor_script_preamble(script discover "${home}" discover)
  _proctor_quote(prefix "${prefix}")
  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/discover.cmake.in" rest)
  string(CONFIGURE "${rest}" rest @ONLY)
  file(WRITE "${home}/discover.cmake" "${script}${rest}")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${home}/discover.cmake")
endfunction()
