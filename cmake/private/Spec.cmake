# Writes keywords down as JSON.
#
# file(GENERATE) expands generator expressions after any escaping, so their results cannot go into
# JSON. The spec holds {"generated": key}, and a values file beside it holds the raw result. That
# file's text collects in the global property `_proctor_values`.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Checks.cmake")

function(_proctor_start_fragment)
  set_property(GLOBAL PROPERTY _proctor_values "")
  set_property(GLOBAL PROPERTY _proctor_preload_targets "")
endfunction()

# file(GENERATE) drops a carriage return at the end of a line, so none may stand there.
function(_proctor_generated out expression)
  string(MD5 key "${expression}")
  string(ASCII 30 guard)
  string(REPLACE "\r\n" "\r${guard}\n" expression "${expression}")
  set(entry "#proctor-value ${key}\n${expression}${guard}\n")
  set_property(GLOBAL APPEND_STRING PROPERTY _proctor_values "${entry}")
  set(${out} "{\"generated\": \"${key}\"}" PARENT_SCOPE)
endfunction()

# Text that is not to be expanded, such as a test's name.
function(_proctor_literal out text)
  if(NOT text MATCHES "[^] !#-[^-~]")
    set(${out} "\"${text}\"" PARENT_SCOPE)
    return()
  endif()
  _proctor_is_utf8(is_utf8 "${text}")
  if(NOT is_utf8)
    string(HEX "${text}" hex)
    string(REGEX MATCHALL ".." hex "${hex}")
    set(bytes "")
    foreach(byte IN LISTS hex)
      math(EXPR byte "0x${byte}")
      list(APPEND bytes ${byte})
    endforeach()
    list(JOIN bytes ", " bytes)
    set(${out} "{\"bytes\": [${bytes}]}" PARENT_SCOPE)
    return()
  endif()
  string(REGEX REPLACE "[\\\"]" "\\\\\\0" text "${text}")
  string(REPLACE "\n" "\\n" text "${text}")
  string(ASCII 1 45 31 controls)
  while(text MATCHES "[${controls}]")
    string(HEX "${CMAKE_MATCH_0}" code)
    string(REPLACE "${CMAKE_MATCH_0}" "\\u00${code}" text "${text}")
  endwhile()
  set(${out} "\"${text}\"" PARENT_SCOPE)
endfunction()

function(_proctor_is_utf8 out text)
  string(
    ASCII 91 128 45 255 93
    high
  )
  if(text MATCHES "${high}")
    foreach(
      code
      128
      143
      144
      159
      160
      191
      194
      223
      224
      225
      236
      237
      238
      239
      240
      241
      243
      244
    )
      string(ASCII ${code} b${code})
    endforeach()
    set(more "[${b128}-${b191}]")
    string(
      JOIN "|"
      character
      "[${b194}-${b223}]${more}"
      "(${b224}[${b160}-${b191}]|[${b225}-${b236}${b238}${b239}]${more}|${b237}[${b128}-${b159}])${more}"
      "(${b240}[${b144}-${b191}]|[${b241}-${b243}]${more}|${b244}[${b128}-${b143}])${more}${more}"
    )
    string(REGEX REPLACE "${character}" "." text "${text}")
  endif()
  if(text MATCHES "${high}")
    set(${out} FALSE PARENT_SCOPE)
  else()
    set(${out} TRUE PARENT_SCOPE)
  endif()
endfunction()

# A value that may hold generator expressions.
function(_proctor_value out word)
  if(word MATCHES "\\$<.*>")
    _proctor_is_unclosed(unclosed "${word}")
    if(unclosed)
      _proctor_fail("a generator expression in \"${word}\" is not closed; quote it if it holds a space or ;")
    endif()
    _proctor_protect_placeholders(word)
    _proctor_generated(json "${word}")
  else()
    _proctor_literal(json "${word}")
  endif()
  set(${out} "${json}" PARENT_SCOPE)
endfunction()

# An array element that stands for all the pieces of `word`. `form` is list or assignments.
function(_proctor_pieces out form word)
  _proctor_value(json "${word}")
  if(word MATCHES ";|\\$<")
    set(json "{\"${form}\": ${json}}")
  endif()
  set(${out} "${json}" PARENT_SCOPE)
endfunction()

# Sets `<out>_target` to an expression for the target that `word` may name, and `<out>` to one
# that is 1 if there is such a target. It may be defined after the test, so only they can tell.
function(_proctor_as_target out word)
  set(target "")
  set(exists 0)
  if(word MATCHES "^[A-Za-z0-9_.:+-]+$")
    set(target "${word}")
    set(exists "$<TARGET_EXISTS:${word}>")
  elseif(word MATCHES "^\\$<.*>$" AND NOT word MATCHES "^\\$<TARGET_FILE|[^$]<")
    # TARGET_EXISTS is an error on a word that cannot be a target's name.
    set(target "$<1:${word}>")
    set(odd "$<FILTER:$<JOIN:${target},/>,EXCLUDE,^[A-Za-z0-9_.:+-]+$<1:$>>")
    set(
      exists
      "$<TARGET_EXISTS:$<IF:$<OR:$<BOOL:${odd}>,$<STREQUAL:${target},>>,_proctor_none,${target}>>"
    )
  endif()
  set(${out} "${exists}" PARENT_SCOPE)
  set(${out}_target "${target}" PARENT_SCOPE)
endfunction()

# As _proctor_as_target, for executables only, and `<out>_file` is the program to run.
function(_proctor_as_program out word)
  _proctor_as_target(exists "${word}")
  set(${out}_target "${exists_target}" PARENT_SCOPE)
  if(NOT exists_target STREQUAL "")
    set(runs "$<STREQUAL:$<${exists}:$<TARGET_PROPERTY:${exists_target},TYPE>>,EXECUTABLE>")
    set(${out} "${runs}" PARENT_SCOPE)
    set(
      ${out}_file
      "$<${runs}:$<TARGET_FILE:${exists_target}>>$<$<NOT:${runs}>:${exists_target}>"
      PARENT_SCOPE
    )
  endif()
endfunction()

# Libraries come as a list or joined by `:`. A target's name may hold `::`, and a generator
# expression or a placeholder anything, so a piece that leaves one open takes in the next. So does
# a path that a path follows: only `proctor run` can tell whether the colon is part of a name.
function(_proctor_libraries out word)
  set(array "")
  set(library "")
  while(word MATCHES "^([^:;]*(::[^:;/$<]+)*)([:;]?)(.*)$" AND NOT word STREQUAL "")
    string(APPEND library "${CMAKE_MATCH_1}")
    set(separator "${CMAKE_MATCH_3}")
    string(CONCAT word "${CMAKE_MATCH_4}")
    _proctor_is_unclosed(unclosed "${library}")
    if(NOT word STREQUAL "")
      string(REGEX MATCH "^[^:;]*" next "${word}")
      if(unclosed OR library MATCHES "<[A-Z_]+$" OR (library MATCHES "/" AND next MATCHES "/"))
        string(APPEND library "${separator}")
        continue()
      endif()
    endif()
    if(library MATCHES "^[A-Za-z0-9_.:+-]+$" AND NOT library MATCHES "[.]so([.]|$)")
      set_property(GLOBAL APPEND PROPERTY _proctor_preload_targets "${library}")
    endif()
    _proctor_as_target(exists "${library}")
    if(NOT exists_target STREQUAL "")
      set(
        library
        "$<${exists}:$<TARGET_FILE:${exists_target}>>$<$<NOT:${exists}>:${exists_target}>"
      )
    endif()
    if(NOT library STREQUAL "")
      _proctor_pieces(json list "${library}")
      string(APPEND array ", ${json}")
    endif()
    set(library "")
  endwhile()
  string(REGEX REPLACE "^, " "" array "${array}")
  set(${out} "${array}" PARENT_SCOPE)
endfunction()

# The elements of a keyword's array.
function(_proctor_elements out keyword shape)
  set(array "")
  foreach(index IN LISTS _proctor_at_${keyword})
    string(CONCAT word "${_proctor_word_${index}}")
    _proctor_check_value(${keyword} ${shape} "${word}")
    if(array STREQUAL "" AND keyword MATCHES "^(COMMAND|LAUNCHER)$")
      _proctor_program_elements(json ${keyword} "${word}")
    elseif(shape STREQUAL "words" AND NOT "COMMAND_EXPAND_LISTS" IN_LIST _proctor_given)
      _proctor_value(json "${word}")
    elseif(word STREQUAL "")
      continue()
    elseif(keyword STREQUAL "PRELOAD")
      _proctor_libraries(json "${word}")
    elseif(shape STREQUAL "assignments")
      _proctor_pieces(json assignments "${word}")
    else()
      _proctor_pieces(json list "${word}")
    endif()
    if(NOT array STREQUAL "" AND NOT json STREQUAL "")
      string(APPEND array ", ")
    endif()
    string(APPEND array "${json}")
  endforeach()
  set(${out} "${array}" PARENT_SCOPE)
endfunction()

# The first word of a command, where a target stands for its file.
function(_proctor_program_elements out keyword word)
  set(rest "")
  set(expand FALSE)
  if("COMMAND_EXPAND_LISTS" IN_LIST _proctor_given)
    set(expand TRUE)
    if(word MATCHES "^([A-Za-z0-9_.:+-]+);(.*)$")
      set(word "${CMAKE_MATCH_1}")
      _proctor_pieces(rest list "${CMAKE_MATCH_2};")
      string(PREPEND rest ", ")
    endif()
  endif()
  set(runs 0)
  _proctor_as_program(runs "${word}")
  if(keyword STREQUAL "COMMAND")
    set_property(GLOBAL PROPERTY _proctor_${_proctor_id}_program "${runs_target}")
    set_property(GLOBAL PROPERTY _proctor_${_proctor_id}_runs "${runs}")
  endif()
  if(NOT runs_target STREQUAL "")
    set(word "${runs_file}")
  endif()
  if(word STREQUAL "")
    set(json "")
  elseif(expand OR (keyword STREQUAL "LAUNCHER" AND word MATCHES "^\\$<"))
    _proctor_pieces(json list "${word}")
  else()
    _proctor_value(json "${word}")
  endif()
  set(${out} "${json}${rest}" PARENT_SCOPE)
endfunction()

# `,<gap>"keyword": value` for each of `keywords`, in lower case.
function(_proctor_write_keywords out keywords gap)
  set(members "")
  set(pinned "")
  foreach(keyword IN LISTS keywords)
    _proctor_get(shape _proctor_shape_${_proctor_function}_${keyword})
    if(shape STREQUAL "flag")
      set(json true)
    elseif(shape STREQUAL "one")
      _proctor_check_value(${keyword} one "${_proctor_word_${_proctor_at_${keyword}}}")
      _proctor_value(json "${_proctor_word_${_proctor_at_${keyword}}}")
    elseif(shape STREQUAL "bool")
      _proctor_items(word ${keyword})
      _proctor_check_value(${keyword} one "${word}")
      _proctor_switch(word ${keyword})
      _proctor_value(json "${word}")
    else()
      _proctor_elements(json ${keyword} ${shape})
      set(json "[${json}]")
      if(shape STREQUAL "assignments")
        _proctor_note_pinned(pinned ${keyword})
      endif()
    endif()
    string(TOLOWER ${keyword} key)
    string(APPEND members ",${gap}\"${key}\": ${json}")
  endforeach()
  if(NOT pinned STREQUAL "")
    string(APPEND members ",${gap}\"pinned\": [{\"list\": \"${pinned}\"}]")
  endif()
  set(${out} "${members}" PARENT_SCOPE)
endfunction()

# Adds to `variable` the names whose values hold <MATRIX:key>.
function(_proctor_note_pinned variable keyword)
  set(names "${${variable}}")
  foreach(index IN LISTS _proctor_at_${keyword})
    string(CONCAT rest "${_proctor_word_${index}}")
    while(rest MATCHES "^(.*)<MATRIX:")
      string(CONCAT rest "${CMAKE_MATCH_1}")
      if(";${rest}" MATCHES "^.*(;|>:)([A-Za-z_][A-Za-z0-9_.-]*)=")
        list(APPEND names ${CMAKE_MATCH_2})
      endif()
    endwhile()
  endforeach()
  set(${variable} "${names}" PARENT_SCOPE)
endfunction()

# Replaces each <MATRIX:key> in `variable` by its value in `variant`.
function(_proctor_fill_matrix variable variant)
  set(text "${${variable}}")
  set(keys "")
  foreach(choice IN LISTS variant)
    string(REGEX MATCH "^([^=]*)=(.*)$" choice "${choice}")
    list(APPEND keys ${CMAKE_MATCH_1})
    string(REPLACE "<MATRIX:${CMAKE_MATCH_1}>" "${CMAKE_MATCH_2}" text "${text}")
    string(REPLACE "<MATRIX:${CMAKE_MATCH_1}$<ANGLE-R>" "${CMAKE_MATCH_2}" text "${text}")
  endforeach()
  if(text MATCHES "<(MATRIX:[^<>$]*)[>$]")
    list(JOIN keys ", " keys)
    set(why "the MATRIX has only ${keys}")
    if(keys STREQUAL "")
      set(why "the test has no MATRIX")
    endif()
    _proctor_fail("<${CMAKE_MATCH_1}> has no value: ${why}")
  endif()
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# Fills what presets and environment values have brought into the JSON in `variable`, and its values.
function(_proctor_apply_variant variable variant)
  _proctor_get(values _proctor_values)
  if("${${variable}}${values}" MATCHES "<MATRIX:")
    _proctor_fill_matrix(${variable} "${variant}")
    _proctor_fill_matrix(values "${variant}")
    set_property(GLOBAL PROPERTY _proctor_values "${values}")
    set(${variable} "${${variable}}" PARENT_SCOPE)
  endif()
endfunction()

# The presets in `names` with all that they inherit, lowest first and each once.
function(_proctor_lineage out names)
  set(all "")
  foreach(name IN LISTS names)
    _proctor_get(lineage "_proctor_preset_${name}/lineage")
    if("${lineage}" STREQUAL "" AND NOT name STREQUAL "")
      _proctor_get(known _proctor_presets)
      list(REMOVE_DUPLICATES known)
      list(SORT known)
      list(JOIN known ", " known)
      if(known STREQUAL "")
        set(known "none yet; call proctor_add_environment first")
      endif()
      _proctor_refuse("${name}" "unknown preset \"${name}\"; known: ${known}")
    endif()
    list(APPEND all ${lineage})
  endforeach()
  list(REMOVE_DUPLICATES all)
  set(${out} "${all}" PARENT_SCOPE)
endfunction()
