# The body of a test's spec.
#
# Most tests of a large suite differ only in a few plain words. So a call is checked and written
# down as a template, with blanks for such words, and later calls that fit it only fill those in.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Python.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Spec.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Timeout.cmake")

# For each keyword, the words that may be blanks: nothing checks them, or they are not in the body.
function(_proctor_define_blanks)
  set(plain "[] !#-:=-[^-~]") # ASCII, but for controls and " ; < \
  _proctor_get(keywords _proctor_keywords)
  foreach(keyword IN LISTS keywords)
    set(blank "$.")
    if(keyword MATCHES "^(COMMAND|ARGS|TEST_PATHS|(PASS|REQUIRE|SKIP)_REGULAR_EXPRESSION)$")
      set(blank "^${plain}+$")
    elseif(keyword STREQUAL "ENVIRONMENT")
      set(blank "^([A-KM-Za-z_]|L[A-CE-Z])[A-Za-z0-9_]*=${plain}*$") # Never LD_PRELOAD.
    elseif(keyword MATCHES "^(LABELS|DEPENDS|FIXTURES_.*|PROPERTIES|MATRIX.*)$")
      set(blank "^")
    endif()
    set_property(GLOBAL PROPERTY _proctor_blank_${keyword} "${blank}")
  endforeach()
endfunction()
_proctor_define_blanks()

# Sets `body`, and `template` to the owner of what its tests share.
function(_proctor_write_body kind)
  set(_proctor_blanks "")
  set(fixed "")
  foreach(keyword IN LISTS _proctor_given)
    get_property(blank GLOBAL PROPERTY _proctor_blank_${keyword})
    foreach(index IN LISTS _proctor_at_${keyword})
      if(_proctor_word_${index} MATCHES "${blank}")
        list(APPEND _proctor_blanks ${index})
      else()
        string(MD5 fixed "${fixed}${index} ${_proctor_word_${index}}")
      endif()
    endforeach()
    string(APPEND fixed "${keyword} ${_proctor_at_${keyword}} ")
  endforeach()
  # All that a template may depend on. That includes the program, which may be a target.
  string(REGEX MATCH "^[0-9]+" program "${_proctor_at_COMMAND}")
  string(
    MD5 template
    "${fixed}${kind}${_proctor_adopted};${CMAKE_CURRENT_BINARY_DIR};${Python3_EXECUTABLE};\
${PROCTOR_STRICT};${PROCTOR_DEFAULT_TIMEOUT};${PROCTOR_TIMEOUT_SCALE};${PROCTOR_DEFAULT_PRESETS} \
${PROCTOR_SANITIZER_PRELOAD} ${_proctor_word_${program}}"
  )

  get_property(_proctor_body GLOBAL PROPERTY _proctor_${template}_body)
  if(NOT _proctor_body)
    _proctor_define_template(_proctor_body ${template} ${kind})
  endif()
  foreach(index IN LISTS _proctor_blanks)
    string(REPLACE "\t${index}\t" "${_proctor_word_${index}}" _proctor_body "${_proctor_body}")
  endforeach()
  set(body "${_proctor_body}" PARENT_SCOPE)
  set(template ${template} PARENT_SCOPE)
endfunction()

function(_proctor_define_template out _proctor_id kind)
  if(NOT _proctor_adopted)
    _proctor_check_test(${kind})
  endif()
  set(keywords "${_proctor_given}")
  list(
    FILTER keywords
    EXCLUDE
    REGEX
      "^(COMMAND_EXPAND_LISTS|COPY|PRESETS|PROPERTIES|DISABLED|MATRIX.*|.*LABELS|.*DEPENDS|FIXTURES_.*)$"
  )
  _proctor_items(timeout TIMEOUT)
  if(timeout STREQUAL "")
    list(REMOVE_ITEM keywords TIMEOUT) # A default may take its place.
  endif()
  _proctor_write_keywords(body "${keywords}" "\n  ")
  _proctor_write_surroundings(body ${kind})
  _proctor_write_presets(body ${kind})
  _proctor_write_timeout(body)
  _proctor_stage_copies(body)
  _proctor_items(needed TARGET_DEPENDS)
  _proctor_check_value(TARGET_DEPENDS list "${needed}")

  # A template that is not simple leaves each of its tests more to do than to fill the blanks.
  _proctor_recall(${_proctor_id} values limit)
  set(is_simple FALSE)
  if(
    "${kind}${_proctor_adopted}${values}${needed}" STREQUAL "execute"
    AND NOT "${_proctor_given}${body}" MATCHES "RANK|<(MATRIX|OUTPUT_DIR|LOG):"
  )
    set(is_simple TRUE)
  endif()

  _proctor_limit_properties(properties "${limit}")
  if(NOT "NO_DEFAULT_LABELS" IN_LIST _proctor_given)
    set(label_execute execution)
    set(label_validate validation)
    set(label_service service)
    list(APPEND properties LABELS "integration-tests\\;${label_${kind}}")
  endif()
  _proctor_keep(${_proctor_id} body needed is_simple properties)
  set(${out} "${body}" PARENT_SCOPE)
endfunction()

# What the spec says beyond the call's keywords.
function(_proctor_write_surroundings variable kind)
  _proctor_build_tree(build)
  _proctor_literal(build "${build}")
  _proctor_literal(binary "${CMAKE_CURRENT_BINARY_DIR}")
  _proctor_literal(source "${CMAKE_CURRENT_SOURCE_DIR}")
  if(_proctor_adopted)
    set(source "${binary}") # Its files are staged.
  endif()
  set(
    json
    ",\n  \"build_dir\": ${build},\n  \"binary_dir\": ${binary},\n  \"source_dir\": ${source}"
  )
  if(kind STREQUAL "service")
    string(APPEND json ",\n  \"service\": true")
  endif()
  if("TEST_PATHS" IN_LIST _proctor_given)
    _proctor_python(python)
    _proctor_literal(python "${python}")
    string(APPEND json ",\n  \"python\": ${python}")
  endif()
  if(PROCTOR_SANITIZER_PRELOAD)
    _proctor_libraries(runtimes "${PROCTOR_SANITIZER_PRELOAD}")
    string(APPEND json ",\n  \"sanitizer_preload\": [${runtimes}]")
  endif()
  if(_proctor_adopted)
    string(APPEND json ",\n  \"no_placeholders\": true")
    if(NOT PROCTOR_STRICT)
      string(APPEND json ",\n  \"ctest_verdict\": true")
    endif()
    if("DISCOVER_CASES" IN_LIST _proctor_given)
      string(APPEND json ",\n  \"timeout_per_case\": true")
    endif()
  endif()
  set(${variable} "${${variable}}${json}" PARENT_SCOPE)
endfunction()

function(_proctor_write_presets variable kind)
  _proctor_items(named PRESETS)
  if("${PROCTOR_DEFAULT_PRESETS}${named}" STREQUAL "")
    return()
  endif()
  _proctor_lineage(named "${named}")
  _proctor_lineage(presets "${PROCTOR_DEFAULT_PRESETS}")
  if(NOT named STREQUAL "")
    list(REMOVE_ITEM presets ${named})
  endif()
  set(array "")
  foreach(preset IN LISTS presets named)
    _proctor_get(owner "_proctor_preset_${preset}")
    _proctor_recall(${owner} json bare)
    _proctor_inherit(${owner} values)
    # A tracer in the checker would overwrite the very trace that is being checked.
    if(kind STREQUAL "validate" AND NOT preset IN_LIST named)
      string(APPEND array ",\n    {${bare}}")
    else()
      string(APPEND array ",\n    {${json}}")
      _proctor_inherit(${owner} preload_targets)
    endif()
  endforeach()
  string(REGEX REPLACE "^," "" array "${array}")
  set(${variable} "${${variable}},\n  \"presets\": [${array}\n  ]" PARENT_SCOPE)
endfunction()

# A relative path keeps its directories. Any other file lands in the binary directory itself.
function(_proctor_stage_copies variable)
  if(NOT "COPY" IN_LIST _proctor_given)
    return()
  endif()
  _proctor_items(files COPY)
  _proctor_check_value(COPY list "${files}")
  set(array "")
  foreach(file IN LISTS files)
    cmake_path(SET to NORMALIZE "${file}")
    cmake_path(ABSOLUTE_PATH to NORMALIZE OUTPUT_VARIABLE from)
    if(file STREQUAL "")
      continue()
    elseif(NOT EXISTS "${from}" OR IS_DIRECTORY "${from}")
      _proctor_refuse("${file}" "COPY takes files that exist when CMake runs, and ${from} is not one")
    elseif(to MATCHES "^(/|[.][.]/)")
      cmake_path(GET from FILENAME to)
    endif()
    set(to "${CMAKE_CURRENT_BINARY_DIR}/${to}")
    _proctor_get(rival "_proctor_copy_${to}")
    if(rival AND NOT rival STREQUAL from)
      _proctor_fail("COPY would stage both ${rival} and ${from} as ${to}; rename one")
    elseif(NOT from STREQUAL to)
      set_property(GLOBAL PROPERTY "_proctor_copy_${to}" "${from}")
      configure_file("${from}" "${to}" COPYONLY)
      _proctor_literal(from "${from}")
      _proctor_literal(to "${to}")
      string(APPEND array ",\n    {\"from\": ${from}, \"to\": ${to}}")
    endif()
  endforeach()
  string(REGEX REPLACE "^," "" array "${array}")
  set(${variable} "${${variable}},\n  \"copy\": [${array}\n  ]" PARENT_SCOPE)
endfunction()
