# What the functions share, kept in global properties: any directory may call them.
include_guard(GLOBAL)

# get_property unsets its variable for a property that is not set, and a cache entry of the same
# name would then show through.
function(_proctor_get out property)
  get_property(_proctor_stored GLOBAL PROPERTY "${property}")
  set(${out} "${_proctor_stored}" PARENT_SCOPE)
endfunction()

function(_proctor_next_id out)
  _proctor_get(id _proctor_last_id)
  math(EXPR id "0${id} + 1")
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
    get_property(_proctor_stored GLOBAL PROPERTY _proctor_${owner}_${_proctor_field})
    string(CONCAT ${_proctor_field} "${_proctor_stored}")
  endforeach()
endmacro()
