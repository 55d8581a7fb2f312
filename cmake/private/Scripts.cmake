# Pieces of the scripts that ctest and `cmake --install` run.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/State.cmake")

# `text` as a quoted argument in a CMake script.
function(_proctor_quote out text)
  string(REGEX REPLACE "[\\\"$]" "\\\\\\0" text "${text}")
  set(${out} "\"${text}\"" PARENT_SCOPE)
endfunction()

# How a CTest script starts that calls Proctor, and in `call` the words for `subcommand` on a spec.
function(_proctor_script_preamble out call home subcommand)
  _proctor_get(proctor _proctor_executable)
  _proctor_quote(proctor "${proctor}")
  _proctor_quote(spec "${home}/proctor-spec.json")
  set(${call} "${proctor} ${subcommand} ${spec} \${_proctor_config}" PARENT_SCOPE)
  set(script "set(_proctor_config \"\")\n")
  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(multi_config)
    string(APPEND script "string(TOUPPER \"\${CTEST_CONFIGURATION_TYPE}\" _proctor_asked)\n")
    foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES)
      string(TOUPPER "${config}" upper)
      string(APPEND script "if(_proctor_asked MATCHES \"^${upper}$\")\n")
      string(APPEND script "  set(_proctor_config \"--config=${config}\")\nendif()\n")
    endforeach()
  endif()
  set(${out} "${script}" PARENT_SCOPE)
endfunction()
