# Finishes tests once everything about them is known.
#
# When a directory ends: its tests' properties are read back, since set_tests_properties may have
# changed them, and their values files are ordered. When the project ends: each test learns its
# producers and its declared variables, and its spec is written.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Fixtures.cmake")

# Its properties carry what the project's end decides back to generator expressions written earlier.
add_library(_proctor_state INTERFACE IMPORTED GLOBAL)

function(_proctor_next_id out)
  get_property(id GLOBAL PROPERTY _proctor_last_id)
  math(EXPR id "${id} + 1")
  set_property(GLOBAL PROPERTY _proctor_last_id ${id})
  set(${out} ${id} PARENT_SCOPE)
endfunction()

# Stores the named variables with a test.
function(_proctor_keep _proctor_owner)
  foreach(_proctor_field IN LISTS ARGN)
    set_property(
      GLOBAL
      PROPERTY _proctor_${_proctor_owner}_${_proctor_field} "${${_proctor_field}}"
    )
  endforeach()
endfunction()

# Sets the named variables to what is stored with a test.
macro(_proctor_recall owner)
  foreach(_proctor_field ${ARGN})
    get_property(${_proctor_field} GLOBAL PROPERTY _proctor_${owner}_${_proctor_field})
    string(CONCAT ${_proctor_field} "${${_proctor_field}}")
  endforeach()
endmacro()

# Has errors name the call that made test `id`.
macro(_proctor_speak_for id)
  _proctor_recall(${id} test kind)
  set(_proctor_command proctor_add_${kind}_test)
  set(_proctor_function ${kind})
  string(CONCAT _proctor_name "${test}")
  if(kind STREQUAL "validate")
    string(REGEX REPLACE "[.]validate$" "" _proctor_name "${test}")
  endif()
endmacro()

function(_proctor_defer id)
  set(directory "${CMAKE_CURRENT_BINARY_DIR}")
  _proctor_keep(${id} directory)
  get_property(scheduled DIRECTORY PROPERTY _proctor_open SET)
  set_property(DIRECTORY APPEND PROPERTY _proctor_open ${id})
  if(scheduled)
    return()
  endif()
  # Deferred twice, to come after the calls that the project itself defers.
  if(POLICY CMP0158)
    cmake_language(DEFER CALL cmake_policy GET CMP0158 _proctor_emulator_policy)
  endif()
  cmake_language(DEFER CALL cmake_language DEFER CALL _proctor_end_directory)
endfunction()

function(_proctor_end_directory)
  get_property(ids DIRECTORY PROPERTY _proctor_open)
  set_property(DIRECTORY PROPERTY _proctor_open)
  _proctor_note_plain_tests("${ids}")
  # Execute tests first: a validate test asks which fixture its namesake sets up.
  foreach(wanted execute validate)
    foreach(id IN LISTS ids)
      _proctor_speak_for(${id})
      if(kind STREQUAL wanted)
        _proctor_close_test(${id})
      endif()
    endforeach()
  endforeach()

  get_property(scheduled GLOBAL PROPERTY _proctor_closed SET)
  set_property(GLOBAL APPEND PROPERTY _proctor_closed ${ids})
  if(NOT scheduled)
    cmake_language(DEFER DIRECTORY "${CMAKE_BINARY_DIR}" CALL _proctor_end_project 3)
  endif()
endfunction()

function(_proctor_close_test id)
  _proctor_recall(${id} home body values needed preload_targets program runs)
  if(CMAKE_VERSION VERSION_LESS 3.28)
    _proctor_refuse_overruling(${id})
  endif()
  _proctor_drop_existing(needed)
  _proctor_drop_existing(preload_targets)

  set_property(GLOBAL PROPERTY _proctor_values "${values}")
  if(NOT program STREQUAL "")
    _proctor_write_target_launchers(body "${program}" "${runs}")
  endif()
  get_property(values GLOBAL PROPERTY _proctor_values)
  if(NOT needed STREQUAL "")
    # These values may name a target that never comes to exist, and must then not be expanded.
    set_property(TARGET _proctor_state PROPERTY values_${id} "${values}")
    _proctor_decided(values values_${id})
  endif()

  set_property(GLOBAL PROPERTY _proctor_values "${values}")
  _proctor_link_fixtures(${id} links)
  _proctor_keep(${id} body links needed preload_targets)
  get_property(values GLOBAL PROPERTY _proctor_values)
  if(NOT "${values}" STREQUAL "")
    get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
    set(file "${home}/values.txt")
    if(multi_config)
      set(file "${home}/values-$<CONFIG>.txt")
    endif()
    file(GENERATE OUTPUT "${file}" CONTENT "${values}\n#proctor-value end\n")
  endif()
endfunction()

# An expression for what the project's end will store under `property`.
function(_proctor_decided out property)
  set(${out} "$<GENEX_EVAL:$<TARGET_PROPERTY:_proctor_state,${property}>>" PARENT_SCOPE)
endfunction()

function(_proctor_drop_existing variable)
  set(missing "")
  foreach(target IN LISTS ${variable})
    if(NOT TARGET "${target}")
      list(APPEND missing "${target}")
    endif()
  endforeach()
  set(${variable} "${missing}" PARENT_SCOPE)
endfunction()

# add_test applies these only when its own first word is the target, and ours is always Proctor.
function(_proctor_write_target_launchers variable target runs)
  set(properties "")
  if(CMAKE_CROSSCOMPILING OR NOT "${_proctor_emulator_policy}" STREQUAL "NEW")
    list(APPEND properties CROSSCOMPILING_EMULATOR)
  endif()
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.29)
    list(APPEND properties TEST_LAUNCHER)
  endif()
  set(json "")
  foreach(property IN LISTS properties)
    _proctor_generated(words "$<${runs}:$<TARGET_GENEX_EVAL:${target},$<TARGET_PROPERTY:${target},${property}>>>")
    string(REPLACE CROSSCOMPILING_ "" key ${property})
    string(TOLOWER ${key} key)
    string(APPEND json ",\n  \"${key}\": [{\"list\": ${words}}]")
  endforeach()
  set(${variable} "${${variable}}${json}" PARENT_SCOPE)
endfunction()

# From CMake 3.28 any directory can set a test's properties, so there this waits for the project's end.
function(_proctor_refuse_overruling id)
  _proctor_recall(${id} limit directory)
  set(ours_SKIP_RETURN_CODE 77)
  set(ours_TIMEOUT "${limit}")
  set(ours_WORKING_DIRECTORY "${directory}")
  set(ours_TIMEOUT_SIGNAL_NAME SIGUSR2)
  set(ours_TIMEOUT_SIGNAL_GRACE_PERIOD 59)
  get_property(refused GLOBAL PROPERTY _proctor_refused_properties)
  foreach(property IN LISTS refused)
    if(CMAKE_VERSION VERSION_LESS 3.28)
      get_test_property("${test}" ${property} value)
    else()
      get_test_property("${test}" ${property} DIRECTORY "${directory}" value)
    endif()
    if(NOT value STREQUAL "NOTFOUND" AND NOT value STREQUAL "${ours_${property}}")
      string(REGEX REPLACE "^TIMEOUT_.*" TIMEOUT keyword ${property})
      _proctor_fail(
        "${property} was set on this test afterwards, and would overrule Proctor unseen; "
        "give ${keyword} in the call instead"
      )
    endif()
  endforeach()
endfunction()

# `turns` lets the top directory's own deferred calls, and its end, go first.
function(_proctor_end_project turns)
  if(turns GREATER 0)
    math(EXPR turns "${turns} - 1")
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _proctor_end_project ${turns})")
    return()
  endif()
  if(NOT CMAKE_TESTING_ENABLED AND NOT DEFINED BUILD_TESTING)
    message(
      WARNING
      "Proctor: ctest will find no tests; call enable_testing() in the top directory."
    )
  endif()
  get_property(ids GLOBAL PROPERTY _proctor_closed)
  set_property(GLOBAL PROPERTY _proctor_closed)
  foreach(id IN LISTS ids)
    _proctor_speak_for(${id})
    _proctor_write_spec(${id})
  endforeach()
endfunction()

function(_proctor_write_spec id)
  _proctor_recall(${id} home body links needed preload_targets directory)
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.28)
    _proctor_refuse_overruling(${id})
  endif()
  _proctor_disabled(disabled ${id})
  _proctor_drop_existing(needed)
  _proctor_drop_existing(preload_targets)
  if(NOT needed STREQUAL "")
    list(JOIN needed ", " needed)
    message(STATUS "Proctor: ${test} is disabled: there is no target ${needed}")
    set_property(TARGET _proctor_state PROPERTY values_${id} "")
    set(body "")
  elseif(disabled STREQUAL "0" AND NOT preload_targets STREQUAL "")
    list(GET preload_targets 0 name)
    _proctor_refuse(${name} "PRELOAD takes targets, paths and sonames, and \"${name}\" is none of them")
  endif()
  _proctor_write_producers(links ${id} "${disabled}" "${body}")
  _proctor_declared_variables(variables "${directory}")
  if(NOT variables STREQUAL "")
    string(SUBSTRING "${variables}" 1 -1 variables)
    string(APPEND body ",\n  \"variables\": [${variables}\n  ]")
  endif()
  _proctor_literal(name "${test}")
  file(
    WRITE "${home}/proctor-spec.json"
    "{\n  \"version\": 1,\n  \"name\": ${name}${body}${links}\n}\n"
  )
endfunction()

# Those of `directory` and the directories above it, outermost first.
function(_proctor_declared_variables out directory)
  set(all "")
  while(NOT directory STREQUAL "")
    get_directory_property(own DIRECTORY "${directory}" _proctor_variables)
    string(PREPEND all "${own}")
    get_directory_property(directory DIRECTORY "${directory}" PARENT_DIRECTORY)
  endwhile()
  set(${out} "${all}" PARENT_SCOPE)
endfunction()
