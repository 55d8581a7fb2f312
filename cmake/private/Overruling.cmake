# Refuses the properties that were set on a test afterwards, and that Proctor cannot honour.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Timeout.cmake")

# From CMake 3.28 any directory can set a test's properties, so there this waits for the project's end.
function(_proctor_refuse_overruling ids)
  set(where "")
  if(NOT directory STREQUAL CMAKE_CURRENT_BINARY_DIR)
    set(where DIRECTORY "${directory}")
  endif()
  _proctor_get(refused _proctor_refused_properties)
  list(TRANSFORM refused REPLACE "^.+$" "@\\0@" OUTPUT_VARIABLE all)
  set(sound "")
  foreach(_proctor_id IN LISTS ids)
    get_property(test GLOBAL PROPERTY _proctor_${_proctor_id}_test)
    get_property(timing GLOBAL PROPERTY _proctor_${_proctor_id}_timing)
    foreach(property IN LISTS refused)
      get_test_property("${test}" ${property} ${where} ${property})
    endforeach()
    # Nearly always they are those of the test before.
    string(CONFIGURE "@timing@;${all}" seen @ONLY)
    if(NOT seen STREQUAL sound)
      _proctor_check_properties()
      set(sound "${seen}")
    endif()
    if(where)
      _proctor_check_required()
    endif()
  endforeach()
endfunction()

# For _proctor_refuse_overruling, which has read each property into a variable of its name.
function(_proctor_check_properties)
  _proctor_speak_for_test()
  _proctor_recall(${timing} limit)
  _proctor_limit_properties(ours "${limit}")
  cmake_parse_arguments(ours "" "${refused}" "" ${ours} WORKING_DIRECTORY "${directory}")
  foreach(property IN LISTS refused)
    if(NOT ${property} STREQUAL "NOTFOUND" AND NOT ${property} STREQUAL "${ours_${property}}")
      string(REGEX REPLACE "^TIMEOUT_.*" TIMEOUT keyword ${property})
      _proctor_fail(
        "${property} was set on this test afterwards, and would overrule Proctor unseen; "
        "give ${keyword} in the call instead"
      )
    endif()
  endforeach()
endfunction()

# For _proctor_refuse_overruling. The test's directory has ended, and its producers are settled.
function(_proctor_check_required)
  get_test_property("${test}" FIXTURES_REQUIRED ${where} now)
  get_property(_proctor_then GLOBAL PROPERTY _proctor_${_proctor_id}_required)
  if(now AND NOT now STREQUAL "${_proctor_then}")
    _proctor_speak_for_test()
    _proctor_fail(
      "FIXTURES_REQUIRED was set on this test from another directory, too late for it to follow "
      "those producers; set it in the test's own directory"
    )
  endif()
endfunction()
