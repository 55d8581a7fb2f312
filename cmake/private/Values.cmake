# A test's values file: what its generator expressions expand to.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Spec.cmake")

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
