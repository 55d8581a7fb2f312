# Finishes tests once everything about them is known.
#
# When a directory ends: its tests' properties are read back, since set_tests_properties may have
# changed them, and their values files are ordered. When the project ends: each test learns its
# producers and its declared variables, and its spec is written.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Borrow.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Discovery.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Executable.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Fixtures.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Overruling.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Values.cmake")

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
  _proctor_get(finishers _proctor_once_written)
  foreach(finisher IN LISTS finishers)
    cmake_language(CALL ${finisher})
  endforeach()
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
  set_property(GLOBAL APPEND PROPERTY _proctor_written ${ids})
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

# PARENT_DIRECTORY is a source directory, and one of those may have been added several times.
# gersemi: off
define_property(DIRECTORY PROPERTY _proctor_declarer INHERITED
  BRIEF_DOCS "The nearest binary directory that declares variables" FULL_DOCS "For Proctor.")
# gersemi: on

# Those of `directory` and the directories above it, outermost first.
function(_proctor_declared_variables out directory)
  set(all "")
  get_directory_property(declarer DIRECTORY "${directory}" _proctor_declarer)
  if(NOT declarer STREQUAL "")
    # With its own mark lifted, it inherits the next one's.
    set_property(DIRECTORY "${declarer}" PROPERTY _proctor_declarer)
    _proctor_declared_variables(all "${declarer}")
    set_property(DIRECTORY "${declarer}" PROPERTY _proctor_declarer "${declarer}")
    get_directory_property(own DIRECTORY "${declarer}" _proctor_variables)
    string(APPEND all "${own}")
  endif()
  set(${out} "${all}" PARENT_SCOPE)
endfunction()
