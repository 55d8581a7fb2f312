# Finishes tests once everything about them is known.
#
# When a directory ends: its tests' properties are read back, since set_tests_properties may have
# changed them, and their values files are ordered. When the project ends: each test learns its
# producers and its declared variables, and its spec is written.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Borrow.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Discovery.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Fixtures.cmake")

# Its properties carry what the project's end decides back to generator expressions written earlier.
add_library(_proctor_state INTERFACE IMPORTED GLOBAL)

# Has errors name the call that made the test.
function(_proctor_speak_for_test)
  get_property(test GLOBAL PROPERTY _proctor_${_proctor_id}_test)
  get_property(call GLOBAL PROPERTY _proctor_${_proctor_id}_call)
  get_property(adopted GLOBAL PROPERTY _proctor_${_proctor_id}_adopted SET)
  string(REGEX MATCH "^([^;]*);([^;]*);(.*)$" call "${call}")
  set(test "${test}" PARENT_SCOPE)
  set(adopted ${adopted} PARENT_SCOPE)
  set(kind ${CMAKE_MATCH_1} PARENT_SCOPE)
  set(_proctor_function ${CMAKE_MATCH_1} PARENT_SCOPE)
  set(_proctor_command ${CMAKE_MATCH_2} PARENT_SCOPE)
  set(_proctor_name "${CMAKE_MATCH_3}" PARENT_SCOPE)
endfunction()

# Calls `function` for each test on one of a directory's lists, and empties the list.
function(_proctor_for_each directory chore function)
  _proctor_take(ids "${directory}" ${chore})
  foreach(_proctor_id IN LISTS ids)
    cmake_language(CALL ${function})
  endforeach()
endfunction()

function(_proctor_schedule_directory_end)
  set_property(DIRECTORY PROPERTY _proctor_scheduled TRUE)
  # Deferred twice, to come after the calls that the project itself defers.
  if(POLICY CMP0158)
    cmake_language(DEFER CALL cmake_policy GET CMP0158 _proctor_emulator_policy)
  endif()
  cmake_language(DEFER CALL cmake_language DEFER CALL _proctor_end_directory)
endfunction()

function(_proctor_end_directory)
  set(directory "${CMAKE_CURRENT_BINARY_DIR}")
  _proctor_for_each("${directory}" adopt _proctor_finish_adopted)
  _proctor_for_each("${directory}" write_steps _proctor_write_steps)
  _proctor_for_each("${directory}" settle _proctor_settle_targets)
  set_property(DIRECTORY PROPERTY _proctor_scheduled)
  # Execute tests first: a validate test asks which fixture its namesake sets up.
  foreach(kind service execute validate)
    _proctor_take(ids "${directory}" close_${kind})
    set_property(DIRECTORY APPEND PROPERTY _proctor_to_write ${ids})
    if(CMAKE_VERSION VERSION_LESS 3.28)
      _proctor_refuse_overruling("${ids}")
    endif()
    foreach(_proctor_id IN LISTS ids)
      get_property(test GLOBAL PROPERTY _proctor_${_proctor_id}_test)
      set("_proctor_ours_${test}" TRUE)
      _proctor_link_fixtures()
    endforeach()
  endforeach()
  _proctor_note_plain_tests()
  _proctor_for_each("${directory}" discover _proctor_discover)
  _proctor_for_each("${directory}" generate _proctor_generate_values)

  get_property(scheduled GLOBAL PROPERTY _proctor_closed SET)
  set_property(GLOBAL APPEND PROPERTY _proctor_closed "${directory}")
  if(NOT scheduled)
    cmake_language(DEFER DIRECTORY "${CMAKE_BINARY_DIR}" CALL _proctor_end_project 3)
  endif()
endfunction()

function(_proctor_write_steps)
  _proctor_recall(${_proctor_id} steps)
  string(SUBSTRING "${steps}" 1 -1 steps)
  _proctor_extend(body ",\n  \"steps\": [${steps}\n  ]")
endfunction()

# Looks at the targets that a test names, now that its directory has defined its own.
function(_proctor_settle_targets)
  _proctor_enlist(generate)
  _proctor_recall(${_proctor_id} needed preload_targets program)
  if(NOT program STREQUAL "")
    string(MD5 known "launchers ${CMAKE_CURRENT_BINARY_DIR} ${program}")
    _proctor_get(json _proctor_${known}_json)
    if(json STREQUAL "")
      _proctor_define_launchers(json ${known} "${program}")
    endif()
    _proctor_inherit(${known} values)
    _proctor_extend(body "${json}")
  endif()
  if(NOT "${needed}${preload_targets}" STREQUAL "")
    _proctor_drop_existing(needed)
    _proctor_drop_existing(preload_targets)
    _proctor_keep(${_proctor_id} needed preload_targets)
    _proctor_enlist(resolve)
  endif()
  if(NOT needed STREQUAL "")
    # These values may name a target that never comes to exist, and must then not be expanded.
    _proctor_recall(${_proctor_id} values)
    set_property(TARGET _proctor_state PROPERTY values_${_proctor_id} "${values}")
    _proctor_decided(values values_${_proctor_id})
    _proctor_keep(${_proctor_id} values)
    _proctor_extend(is_special TRUE)
  endif()
endfunction()

function(_proctor_define_launchers out _proctor_id program)
  _proctor_write_target_launchers(json "${program}")
  _proctor_keep(${_proctor_id} json)
  set(${out} "${json}" PARENT_SCOPE)
endfunction()

# Tests with the same generator expressions share a file.
function(_proctor_generate_values)
  _proctor_get(values _proctor_${_proctor_id}_values)
  if(values STREQUAL "")
    return()
  endif()
  string(MD5 stem "${values}")
  set_property(
    GLOBAL
    APPEND_STRING
    PROPERTY _proctor_${_proctor_id}_links ",\n  \"values\": \"../@values/${stem}\""
  )
  get_property(is_ordered DIRECTORY PROPERTY _proctor_values_${stem} SET)
  if(NOT is_ordered)
    set_property(DIRECTORY PROPERTY _proctor_values_${stem} TRUE)
    get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
    if(multi_config)
      string(APPEND stem "-$<CONFIG>")
    endif()
    file(
      GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/proctor/@values/${stem}.txt"
      CONTENT "${values}#proctor-value end\n"
    )
  endif()
endfunction()

# An expression for what the project's end will store under `property`.
function(_proctor_decided out property)
  set(${out} "$<GENEX_EVAL:$<TARGET_PROPERTY:_proctor_state,${property}>>" PARENT_SCOPE)
endfunction()

function(_proctor_drop_existing variable)
  set(missing "")
  foreach(target IN LISTS ${variable})
    if(NOT TARGET "${target}" AND NOT target STREQUAL "")
      list(APPEND missing "${target}")
    endif()
  endforeach()
  set(${variable} "${missing}" PARENT_SCOPE)
endfunction()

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
  endforeach()
endfunction()

# For _proctor_refuse_overruling, which has read each property into a variable of its name.
function(_proctor_check_properties)
  _proctor_speak_for_test()
  _proctor_get(ours_TIMEOUT _proctor_${timing}_limit)
  set(ours_SKIP_RETURN_CODE 77)
  set(ours_WORKING_DIRECTORY "${directory}")
  set(ours_TIMEOUT_SIGNAL_NAME SIGUSR2)
  set(ours_TIMEOUT_SIGNAL_GRACE_PERIOD 59)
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
  _proctor_get(directories _proctor_closed)
  set_property(GLOBAL PROPERTY _proctor_closed)
  foreach(directory IN LISTS directories)
    _proctor_for_each("${directory}" resolve _proctor_resolve_test)
  endforeach()
  foreach(directory IN LISTS directories)
    _proctor_bundle_specs("${directory}")
  endforeach()
  _proctor_write_specs()
  get_property(is_installed GLOBAL PROPERTY _proctor_installs SET)
  if(is_installed)
    _proctor_check_installs()
  endif()
endfunction()

# For a test that depends on other tests, or on targets.
function(_proctor_resolve_test)
  set(id ${_proctor_id})
  _proctor_speak_for_test()
  _proctor_recall(${id} needed preload_targets required)
  _proctor_disabled(disabled ${id})
  _proctor_drop_existing(needed)
  _proctor_drop_existing(preload_targets)
  if(NOT needed STREQUAL "")
    list(JOIN needed ", " needed)
    set(why "there is no target ${needed}")
    if(needed MATCHES "_proctor_mpiexec")
      set(
        why
        "RANKS needs MPIEXEC_EXECUTABLE, which find_package(MPI) sets where it finds a launcher"
      )
    endif()
    message(STATUS "Proctor: ${test} is disabled: ${why}")
    set_property(TARGET _proctor_state PROPERTY values_${id} "")
    set_property(GLOBAL PROPERTY _proctor_${id}_body "")
  elseif(disabled STREQUAL "0" AND NOT preload_targets STREQUAL "" AND NOT adopted)
    list(GET preload_targets 0 name)
    _proctor_refuse(${name} "PRELOAD takes targets, paths and sonames, and \"${name}\" is none of them")
  endif()
  _proctor_write_producers(${id} "${disabled}")
  _proctor_borrow_services("${directory}" "${required}")
endfunction()

# Adds them to the bundle that `proctor unpack` takes.
function(_proctor_bundle_specs directory)
  string(ASCII 30 mark)
  _proctor_declared_variables(variables "${directory}")
  if(NOT variables STREQUAL "")
    string(SUBSTRING "${variables}" 1 -1 variables)
    set(variables ",\n  \"variables\": [${variables}\n  ]")
  endif()
  _proctor_take(ids "${directory}" write)
  set_property(DIRECTORY "${directory}" APPEND PROPERTY _proctor_written ${ids})
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.28)
    _proctor_refuse_overruling("${ids}")
  endif()
  foreach(_proctor_id IN LISTS ids)
    get_property(home GLOBAL PROPERTY _proctor_${_proctor_id}_home)
    get_property(body GLOBAL PROPERTY _proctor_${_proctor_id}_body)
    get_property(links GLOBAL PROPERTY _proctor_${_proctor_id}_links)
    set_property(
      GLOBAL
      APPEND_STRING
      PROPERTY
        _proctor_bundle
          "${mark}${home}/proctor-spec.json${mark}{\n  \"version\": 1${links}${body}${variables}\n}\n"
    )
  endforeach()
endfunction()

function(_proctor_write_specs)
  get_property(_proctor_specs GLOBAL PROPERTY _proctor_bundle)
  set_property(GLOBAL PROPERTY _proctor_bundle)
  set(bundle "${CMAKE_BINARY_DIR}/CMakeFiles/proctor-specs.txt")
  file(WRITE "${bundle}" "${_proctor_specs}")
  _proctor_call_binary(Proctor unpack "${bundle}")
  file(REMOVE "${bundle}")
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
