# What the functions share, kept in global properties: any directory may call them.
#
# Each test, template, preset and the like has an id, `_proctor_id` while it is being worked on,
# and its fields are the properties `_proctor_<id>_<field>`.
#
# A CMake command takes about as long as a tenth of an add_test, and a function call twice that. So
# what every test passes through uses the properties directly, and asks before it calls a helper.
include_guard(GLOBAL)

# get_property unsets its variable for a property that is not set, and a cache entry of the same
# name would then show through.
function(_proctor_get out property)
  get_property(_proctor_stored GLOBAL PROPERTY "${property}")
  set(${out} "${_proctor_stored}" PARENT_SCOPE)
endfunction()

set_property(GLOBAL PROPERTY _proctor_last_id 0)

function(_proctor_next_id out)
  get_property(id GLOBAL PROPERTY _proctor_last_id)
  math(EXPR id "${id} + 1")
  set_property(GLOBAL PROPERTY _proctor_last_id ${id})
  set(${out} ${id} PARENT_SCOPE)
endfunction()

# The id that a test of this directory has, or would have.
function(_proctor_test_id out test)
  string(MD5 id "${CMAKE_CURRENT_BINARY_DIR};${test}")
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
    get_property(_proctor_stored GLOBAL PROPERTY _proctor_${owner}_${_proctor_field})
    string(CONCAT ${_proctor_field} "${_proctor_stored}")
  endforeach()
endmacro()

# Adds text to a field of the test that is being worked on.
function(_proctor_extend field text)
  set_property(GLOBAL APPEND_STRING PROPERTY _proctor_${_proctor_id}_${field} "${text}")
endfunction()

# Adds to that test's fields what `owner` has in the same ones.
function(_proctor_inherit owner)
  foreach(field IN LISTS ARGN)
    get_property(_proctor_stored GLOBAL PROPERTY _proctor_${owner}_${field})
    set_property(
      GLOBAL
      APPEND_STRING
      PROPERTY _proctor_${_proctor_id}_${field} "${_proctor_stored}"
    )
  endforeach()
endfunction()

# Puts that test on one of its directory's lists of work to do.
function(_proctor_enlist chore)
  set_property(DIRECTORY APPEND PROPERTY _proctor_to_${chore} ${_proctor_id})
endfunction()

# Empties such a list into `out`.
function(_proctor_take out directory chore)
  get_directory_property(ids DIRECTORY "${directory}" _proctor_to_${chore})
  set_property(DIRECTORY "${directory}" PROPERTY _proctor_to_${chore})
  list(REMOVE_DUPLICATES ids)
  set(${out} "${ids}" PARENT_SCOPE)
endfunction()

# Calls `function` for each test on one of a directory's lists, and empties the list.
function(_proctor_for_each directory chore function)
  _proctor_take(ids "${directory}" ${chore})
  foreach(_proctor_id IN LISTS ids)
    cmake_language(CALL ${function})
  endforeach()
endfunction()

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

# Its properties carry what the project's end decides back to generator expressions written earlier.
add_library(_proctor_state INTERFACE IMPORTED GLOBAL)

# An expression for what the project's end will store under `property`.
function(_proctor_decided out property)
  set(${out} "$<GENEX_EVAL:$<TARGET_PROPERTY:_proctor_state,${property}>>" PARENT_SCOPE)
endfunction()
