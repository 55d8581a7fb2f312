# Sets CTest's limit so that Proctor has time to explain a hang, and CTest still shows Timeout.
#
# CTest 3.27 and newer sends a signal at the test's own limit and then waits. Older ones kill at
# once, so their limit is set later than Proctor's by the time that explaining can take.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Json.cmake")

# Adds to the template in `variable`, and keeps its times.
function(_proctor_write_timeout variable)
  _proctor_items(timeout TIMEOUT)
  _proctor_items(grace GRACE_PERIOD)
  set(json "")
  if(timeout STREQUAL "")
    set(timeout 60)
    if(NOT "${PROCTOR_DEFAULT_TIMEOUT}" STREQUAL "")
      set(timeout "${PROCTOR_DEFAULT_TIMEOUT}")
      if(NOT timeout MATCHES "^([0-9]+[.]?[0-9]*|[.][0-9]+|\\$<.*)$")
        _proctor_fail("PROCTOR_DEFAULT_TIMEOUT takes seconds, such as 30 or 0.5, not \"${timeout}\"")
      endif()
      _proctor_value(default "${timeout}")
      string(APPEND json ",\n  \"timeout\": ${default}")
    endif()
  endif()
  set(scale 1)
  if(NOT "${PROCTOR_TIMEOUT_SCALE}" STREQUAL "")
    set(scale "${PROCTOR_TIMEOUT_SCALE}")
    if(NOT scale MATCHES "^[0-9]*[.]?[0-9]*$" OR NOT scale GREATER 0 OR scale GREATER 1000)
      _proctor_fail("PROCTOR_TIMEOUT_SCALE takes a number above 0 and up to 1000, not \"${scale}\"")
    endif()
    string(APPEND json ",\n  \"timeout_scale\": \"${scale}\"")
  endif()
  if(grace STREQUAL "")
    set(grace 2)
  endif()
  set(extra 0)
  if("RANKS" IN_LIST _proctor_given)
    set(extra 5000) # For the ranks to report, and the launcher to end.
  endif()
  _proctor_ctest_timeout(limit "${timeout}" "${grace}" "${scale}" ${extra})
  set(case_limit "${limit}")
  if(_proctor_adopted AND "DISCOVER_CASES" IN_LIST _proctor_given)
    set(limit "") # Only Proctor will know how many cases there are.
  endif()
  _proctor_value(value "${limit}")
  string(APPEND json ",\n  \"ctest_timeout\": ${value}")
  _proctor_keep(${_proctor_id} timeout grace scale extra limit case_limit)
  set(${variable} "${${variable}}${json}" PARENT_SCOPE)
endfunction()

# Has CTest wait `more` milliseconds longer. The test's `timing`, until now its template, owns its times.
function(_proctor_prolong test more)
  _proctor_recall(${_proctor_id} timing body)
  _proctor_recall(${timing} timeout grace scale extra case_limit)
  math(EXPR extra "${extra} + ${more}")
  _proctor_ctest_timeout(limit "${timeout}" "${grace}" "${scale}" ${extra})
  _proctor_next_id(timing)
  _proctor_keep(${timing} timeout grace scale extra limit case_limit)
  _proctor_keep(${_proctor_id} timing)
  _proctor_limit_properties(properties "${limit}")
  set_tests_properties("${test}" PROPERTIES ${properties})

  _proctor_value(json "${limit}")
  set(key "\n  \"ctest_timeout\": ")
  string(REGEX REPLACE "${key}(\"[^\"]*\"|{[^}]*})" "${key}${json}" body "${body}")
  _proctor_keep(${_proctor_id} body)
endfunction()

# The CTest properties that go with `limit`, as names and values.
function(_proctor_limit_properties out limit)
  set(properties SKIP_RETURN_CODE 77)
  if(NOT limit STREQUAL "")
    list(APPEND properties TIMEOUT "${limit}")
  endif()
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.27)
    list(APPEND properties TIMEOUT_SIGNAL_NAME SIGUSR2 TIMEOUT_SIGNAL_GRACE_PERIOD 59)
  endif()
  set(${out} "${properties}" PARENT_SCOPE)
endfunction()

function(_proctor_thousandths out number)
  string(REGEX MATCH "^0*([0-9]*)[.]?([0-9]*)$" number "${number}")
  set(whole "0${CMAKE_MATCH_1}")
  set(fraction "${CMAKE_MATCH_2}")
  if(whole MATCHES "...........")
    set(whole 1000000000)
  endif()
  string(SUBSTRING "${fraction}000" 0 3 digits)
  math(EXPR value "${whole} * 1000 + 1${digits} - 1000")
  if(fraction MATCHES "^...0*[1-9]")
    math(EXPR value "${value} + 1")
  endif()
  set(${out} ${value} PARENT_SCOPE)
endfunction()

# The longest time, in milliseconds, that a number or a generator expression can give.
function(_proctor_longest out seconds)
  set(longest 0)
  string(REGEX MATCHALL "[0-9]+[.]?[0-9]*|[.][0-9]+" candidates "${seconds}")
  foreach(candidate IN LISTS candidates)
    _proctor_thousandths(candidate ${candidate})
    if(candidate GREATER longest)
      set(longest ${candidate})
    endif()
  endforeach()
  set(${out} ${longest} PARENT_SCOPE)
endfunction()

# CTest's limit for a test whose own is `timeout` seconds; empty for none.
function(_proctor_ctest_limit out timeout scale delay)
  _proctor_thousandths(limit "${timeout}")
  if(limit EQUAL 0)
    set(${out} "" PARENT_SCOPE)
    return()
  endif()
  math(EXPR limit "(${limit} * ${scale} + 999) / 1000 + ${delay}")
  math(EXPR whole "${limit} / 1000")
  math(EXPR fraction "1000 + ${limit} % 1000")
  string(SUBSTRING ${fraction} 1 3 fraction)
  string(REGEX REPLACE "[.]?0+$" "" fraction ".${fraction}")
  set(${out} "${whole}${fraction}" PARENT_SCOPE)
endfunction()

# The value for CTest's TIMEOUT property. `timeout` and `grace` may be generator expressions.
# `extra` is how many more milliseconds than usual clearing up may take.
function(
  _proctor_ctest_timeout
  out
  timeout
  grace
  scale
  extra
)
  set(number "[0-9]+[.]?[0-9]*|[.][0-9]+")
  _proctor_longest(longest_grace "${grace}")
  # Five seconds for the stacks, and one to spare.
  math(EXPR delay "${longest_grace} + 6000 + ${extra}")
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.27)
    # It waits for less than a minute.
    math(EXPR delay "${delay} - 59000")
    if(delay LESS 0)
      set(delay 0)
    endif()
  endif()
  _proctor_thousandths(scale "${scale}")

  if(NOT timeout MATCHES "\\$<")
    _proctor_ctest_limit(limit "${timeout}" ${scale} ${delay})
  else()
    # Generator expressions cannot add, so this is a table of every number that the text holds.
    string(REGEX MATCHALL "${number}" candidates "${timeout}")
    list(REMOVE_DUPLICATES candidates)
    set(limit "")
    foreach(candidate IN LISTS candidates)
      _proctor_ctest_limit(entry ${candidate} ${scale} ${delay})
      string(APPEND limit "$<$<STREQUAL:${timeout},${candidate}>:${entry}>")
    endforeach()
  endif()
  set(${out} "${limit}" PARENT_SCOPE)
endfunction()
