# Sets CTest's limit so that Proctor has time to explain a hang, and CTest still shows Timeout.
#
# CTest 3.27 and newer sends a signal at the test's own limit and then waits. Older ones kill at
# once, so their limit is set later than Proctor's by the time that explaining can take.
include_guard(GLOBAL)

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
