# Runs inside ctest while it reads the test files, and puts the wrapper in front of plain tests.
#
# A command that a function replaces can still be called with an underscore in front. CMake does not
# document that, so the closing summary checks that each test really ran under the wrapper.
#
# Every test passes through here even if only one is run, so the usual paths are kept short.
cmake_policy(PUSH)
cmake_policy(VERSION 3.21...4.0)

function(add_test)
  get_filename_component(directory /proc/self/cwd REALPATH)
  set(kind "${_proctor_kind_of_${ARGV1}}")
  if("${ARGV2}" STREQUAL "run" AND "${ARGV3}" MATCHES "/proctor-spec[.]json$")
    set(kind native)
  elseif(NOT kind OR DEFINED "_proctor_added_${ARGV0}")
    _proctor_classify("${ARGV0}" "${ARGV1}" ${ARGC})
  endif()
  set("_proctor_added_${ARGV0}" ${kind} CACHE INTERNAL "")
  if(NOT COMMAND _proctor_${kind}_${ARGC})
    _proctor_ask(define ${kind} ${ARGC})
  endif()
  cmake_language(CALL _proctor_${kind}_${ARGC})
endfunction()

# Sets `kind`. CTest shows Not Run for a program that it cannot start, and no wrapper can imitate that:
#
#   required    wrapped, with the program among its REQUIRED_FILES
#   wrapped     wrapped, since CTest would find the program elsewhere than where it is named
#   unwrapped   left as it is
function(_proctor_classify name program count)
  set(kind unwrapped)
  if(_proctor_wraps AND count GREATER 1 AND NOT program MATCHES "^(NOT_AVAILABLE)?$")
    find_program(_proctor_found NAMES "${program}" PATHS ENV PATH NO_DEFAULT_PATH NO_CACHE)
    if(_proctor_found AND NOT program MATCHES "/")
      set(kind wrapped)
      set("_proctor_kind_of_${program}" wrapped CACHE INTERNAL "")
    elseif(_proctor_found AND IS_ABSOLUTE "${program}" AND NOT program MATCHES ";")
      set(kind required)
      set("_proctor_kind_of_${program}" required CACHE INTERNAL "")
    elseif(_proctor_found OR NOT IS_ABSOLUTE "${program}" OR NOT EXISTS "${program}")
      set(kind required)
      # Not cmake_path, which crashes some builds of ctest 3.21.
      string(REGEX MATCH "^(.*/)?(.*)$" _ "${program}")
      foreach(folder IN LISTS _proctor_folders)
        set(beside "${CMAKE_MATCH_1}${folder}/${CMAKE_MATCH_2}")
        if(NOT _proctor_found AND (EXISTS "${beside}" OR EXISTS "${folder}/${program}"))
          set(kind wrapped)
        endif()
      endforeach()
    endif()
    # A property goes to every test of the name, and REQUIRED_FILES is a list.
    if(kind STREQUAL "required" AND (DEFINED "_proctor_added_${name}" OR program MATCHES ";"))
      set(kind unwrapped)
      if(_proctor_found)
        set(kind wrapped)
      endif()
    endif()
  endif()
  set(kind ${kind} PARENT_SCOPE)
endfunction()

function(set_tests_properties)
  set(kind set)
  if(NOT "${ARGV1}" STREQUAL "PROPERTIES" OR ARGV MATCHES ";((${_proctor_watched});|LD_)")
    set(kind forward)
  endif()
  if(NOT COMMAND _proctor_${kind}_${ARGC})
    _proctor_ask(define ${kind} ${ARGC})
  endif()
  cmake_language(CALL _proctor_${kind}_${ARGC})
  if(kind STREQUAL "set" OR ARGC LESS 4)
    return()
  endif()

  # There are several tests, or a property that has to be adjusted.
  set(tests "")
  set(pairs "")
  set(watched "")
  set(state tests)
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    if(state STREQUAL "value")
      set(pair "${key}\r\t<|>${ARGV${index}}\r\t<|>")
      string(APPEND pairs "${pair}")
      if(key MATCHES "^(${_proctor_watched})$")
        string(APPEND watched "${pair}")
      elseif(key MATCHES "^ENVIRONMENT")
        string(REGEX MATCHALL ";LD_[A-Z0-9_]+=" names ";${ARGV${index}}")
        string(APPEND watched "ENVIRONMENT\r\t<|>${names}\r\t<|>")
      endif()
      set(state key)
    elseif(state STREQUAL "key")
      string(CONCAT key "${ARGV${index}}")
      set(state value)
    elseif("${ARGV${index}}" STREQUAL "PROPERTIES")
      set(state key)
    else()
      list(APPEND tests ${index})
    endif()
  endforeach()
  foreach(index IN LISTS tests)
    _proctor_adjust("${ARGV${index}}")
  endforeach()
endfunction()

# For set_tests_properties, whose `pairs` and `watched` it reads. The binary is asked once for each
# combination of watched properties.
function(_proctor_adjust test)
  string(MD5 hash "${test}")
  string(SUBSTRING ${hash} 0 1 shard)
  file(APPEND "${_proctor_run}/${shard}" "${test}\r\t<|>set\r\t<|>${pairs}\r\t<.>")
  if(NOT watched STREQUAL "" AND DEFINED "_proctor_added_${test}")
    get_property(all GLOBAL PROPERTY _proctor_watched_${hash})
    string(APPEND all "${watched}")
    set_property(GLOBAL PROPERTY _proctor_watched_${hash} "${all}")
    string(MD5 answer "${_proctor_added_${test}}${all}")
    if(NOT COMMAND _proctor_adjust_${answer})
      _proctor_ask(adjust _proctor_adjust_${answer} "${_proctor_added_${test}}" "${all}")
    endif()
    cmake_language(CALL _proctor_adjust_${answer})
  endif()
endfunction()

if(COMMAND discover_tests AND _proctor_wraps_cases)
  function(discover_tests)
    get_filename_component(directory /proc/self/cwd REALPATH)
    set(words "")
    math(EXPR last "${ARGC} - 1")
    foreach(index RANGE ${last})
      string(APPEND words "${ARGV${index}}\r\t<|>")
    endforeach()
    _proctor_ask(discover "${directory}" "${_proctor_supervision}" "${words}")
  endfunction()
endif()

# Runs the code with which the binary answers. A fourth argument is fields, each with its end.
function(_proctor_ask question first second)
  set(more "")
  if(ARGC GREATER 3)
    set(more "${ARGV3}")
  endif()
  file(
    WRITE "${_proctor_run}/question"
    "${question}\r\t<|>${first}\r\t<|>${second}\r\t<|>${more}"
  )
  execute_process(
    COMMAND "${_proctor_binary}" hook answer "${_proctor_run}"
    OUTPUT_VARIABLE code
    COMMAND_ERROR_IS_FATAL ANY
  )
  cmake_language(EVAL CODE "${code}")
endfunction()

cmake_policy(POP)
