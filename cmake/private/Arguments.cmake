# Sorts a call's arguments under their keywords.
#
# A CMake list drops empty elements and splits at `;`, so no argument is ever put in one. Each stays
# in `_proctor_word_<i>`, and `_proctor_at_<KEYWORD>` lists the indices that belong to a keyword.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Keywords.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Spelling.cmake")

# A macro, to see the calling function's ARGV<n>. It uses string(CONCAT) because set() would obey
# an argument that reads PARENT_SCOPE or CACHE.
macro(_proctor_take_arguments command count)
  set(_proctor_command ${command})
  set(_proctor_count ${count})
  set(_proctor_call ARGV)
  set(_proctor_call ";${${_proctor_call}}")
  foreach(index RANGE ${count})
    string(CONCAT _proctor_word_${index} "${ARGV${index}}")
  endforeach()
  string(CONCAT _proctor_name "${_proctor_word_0}")
endmacro()

function(_proctor_fail)
  set(problem "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    string(APPEND problem "${ARGV${index}}")
  endforeach()
  # The leading space keeps CMake from wrapping the line.
  message(FATAL_ERROR " ${_proctor_command}(${_proctor_name}): ${problem}")
endfunction()

function(_proctor_warn problem)
  message(WARNING " ${_proctor_command}(${_proctor_name}): ${problem}")
endfunction()

# Stops at a word that cannot be what it stands for, which is often a misspelt keyword.
function(_proctor_refuse word problem)
  _proctor_suggest(suggestion "${word}")
  _proctor_fail("${problem}.${suggestion}")
endfunction()

# Sets `_proctor_given` to the keywords present, and `_proctor_at_<KEYWORD>` for each of them.
# A second argument is the index of the first keyword, if that is not 1.
#
# Calls made in a loop differ only in their values, so each outline is sorted once. The outline is
# the call less the text that can be neither a keyword nor part of a generator expression.
function(_proctor_parse function)
  set(_proctor_function ${function} PARENT_SCOPE)
  string(
    REGEX REPLACE ";([^A-Z;$]|[A-Z][A-Z0-9_]*[^;A-Z0-9_$])[^;$]*"
    ";."
    outline
    "${_proctor_call}"
  )
  set(outline "_proctor_outline_${function}_${_proctor_count}${outline}")
  get_property(_proctor_given GLOBAL PROPERTY "${outline}")
  if(NOT _proctor_given)
    set(_proctor_function ${function})
    _proctor_sort_words("${outline}" ${ARGN})
    foreach(index IN LISTS rejoined)
      set(_proctor_word_${index} "${_proctor_word_${index}}" PARENT_SCOPE)
    endforeach()
  endif()
  set(_proctor_given "${_proctor_given}" PARENT_SCOPE)
  foreach(keyword IN LISTS _proctor_given)
    get_property(indices GLOBAL PROPERTY "${outline}/${keyword}")
    set(_proctor_at_${keyword} "${indices}" PARENT_SCOPE)
  endforeach()
endfunction()

function(_proctor_sort_words outline)
  if(NOT _proctor_function STREQUAL "install")
    _proctor_check_name()
  endif()
  set(is_typical TRUE)
  set(rejoined "")
  set(given "")
  set(keyword "")
  set(shape "")
  set(wanting FALSE)
  set(index 1)
  if(ARGC GREATER 1)
    set(index ${ARGV1})
  endif()
  while(index LESS _proctor_count)
    string(CONCAT word "${_proctor_word_${index}}")
    set(next_shape "")
    if(word MATCHES "^[A-Z][A-Z0-9_]*$")
      _proctor_get(next_shape _proctor_shape_${function}_${word})
      if(NOT next_shape)
        _proctor_check_spelling()
      endif()
    endif()

    if(next_shape)
      if(wanting OR word IN_LIST given)
        _proctor_check_sequence()
      endif()
      set(keyword ${word})
      set(shape ${next_shape})
      if(NOT keyword IN_LIST given)
        list(APPEND given ${keyword})
        set(_proctor_at_${keyword} "")
      endif()
      set(wanting TRUE)
      if(shape MATCHES "^(flag|bool)$")
        set(wanting FALSE)
      endif()
    elseif(keyword STREQUAL "")
      _proctor_refuse("${word}" "\"${word}\" is not a keyword, and a keyword must stand here")
    elseif(shape STREQUAL "flag")
      _proctor_refuse("${word}" "${keyword} takes no value, and \"${word}\" is not a keyword")
    elseif(shape MATCHES "^(one|bool)$" AND NOT _proctor_at_${keyword} STREQUAL "")
      _proctor_refuse("${word}" "${keyword} takes one value, and \"${word}\" is not a keyword")
    else()
      list(APPEND _proctor_at_${keyword} ${index})
      set(wanting FALSE)
      if(word MATCHES "\\$<[$A-Z01]" AND NOT shape STREQUAL "words")
        _proctor_rejoin_expression()
      endif()
    endif()
    math(EXPR index "${index} + 1")
  endwhile()
  if(wanting)
    set(word "")
    _proctor_check_sequence()
  endif()

  set(_proctor_given "${given}" PARENT_SCOPE)
  set(rejoined "${rejoined}" PARENT_SCOPE)
  foreach(keyword IN LISTS given)
    set_property(GLOBAL PROPERTY "${outline}/${keyword}" "${_proctor_at_${keyword}}")
  endforeach()
  # Where a word holds a `;`, the outline does not show where the words end.
  string(REGEX REPLACE "[^;]+" "" separators "${_proctor_call}")
  string(LENGTH "${separators}" separators)
  if(is_typical AND separators EQUAL _proctor_count)
    set_property(GLOBAL PROPERTY "${outline}" "${given}")
  endif()
endfunction()

function(_proctor_check_name)
  if(_proctor_count EQUAL 0 OR _proctor_name STREQUAL "")
    _proctor_fail("the first argument must be a name")
  elseif(_proctor_name MATCHES "^(NAME|COMMAND|TEST_PATHS|ENVIRONMENT|PRELOAD|INHERITS)$")
    _proctor_get(next "_proctor_shape_${_proctor_function}_${_proctor_word_1}")
    if(_proctor_count GREATER 1 AND NOT next)
      _proctor_fail("the name comes first, with no keyword before it")
    endif()
  endif()
endfunction()

# For _proctor_sort_words, at an upper-case `word` that is not a keyword of this function.
function(_proctor_check_spelling)
  if(
    word MATCHES "^(OUTPUT|PRESET|LABEL|PRELOADS|ENV|TIMEOT|TIMOUT)$"
    AND shape MATCHES "^(words|list)$"
  )
    set(is_typical FALSE PARENT_SCOPE)
    _proctor_warn("${word} is not a keyword, and is taken as a value of ${keyword}. If it is one, write $<1:${word}>.")
  endif()
  if(word MATCHES "^(PASS|REQUIRE|FAIL|SKIP)_REGEXP?$")
    set(meant ${CMAKE_MATCH_1}_REGULAR_EXPRESSION)
  elseif(word MATCHES ".......")
    _proctor_misspelt_keyword(meant ${word})
  else()
    return()
  endif()
  if(meant STREQUAL word)
    _proctor_fail("${word} is not a keyword of this function. If it is a value, write $<1:${word}>.")
  elseif(meant)
    _proctor_fail(
      "${word} is not a keyword. Did you mean ${meant}? If it is a value, write $<1:${word}>."
    )
  endif()
endfunction()

# For _proctor_sort_words, where the keyword `word` may not be able to follow what came before.
function(_proctor_check_sequence)
  _proctor_get(refused _proctor_refused_properties)
  if(wanting AND keyword STREQUAL "PROPERTIES" AND word IN_LIST refused)
    _proctor_fail("the property ${word} would overrule Proctor; write ${word} before PROPERTIES")
  elseif(wanting AND NOT (keyword STREQUAL "PROPERTIES" AND word))
    set(escape "")
    if(word)
      set(escape " If ${word} is the value, write $<1:${word}>.")
    endif()
    _proctor_fail("${keyword} has no value. Give one, or \"\" for none.${escape}")
  elseif(word IN_LIST given AND (next_shape MATCHES "^(one|bool)$" OR word STREQUAL "COMMAND"))
    _proctor_fail("${word} is given twice; keep one. If it is a value, write $<1:${word}>.")
  endif()
endfunction()

# Whether `text` opens a generator expression that it does not close.
function(_proctor_is_unclosed out text)
  string(ASCII 1 open)
  string(REPLACE "${open}" "" text "${text}")
  _proctor_protect_placeholders(text)
  string(REPLACE "$<" "${open}" text "${text}")
  while(text MATCHES "${open}[^${open}>]*>")
    string(REGEX REPLACE "${open}[^${open}>]*>" "" text "${text}")
  endwhile()
  if(text MATCHES "${open}")
    set(${out} TRUE PARENT_SCOPE)
  else()
    set(${out} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Keeps a placeholder's `>` from closing the generator expression around it.
function(_proctor_protect_placeholders variable)
  string(
    REGEX REPLACE "<(OUTPUT_DIR|LOG|RANK|PID|LT|(OUTPUT_DIR|LOG|PORT|ENV|MATRIX):[^<>]*)>"
    "<\\1$<ANGLE-R>"
    protected
    "${${variable}}"
  )
  set(${variable} "${protected}" PARENT_SCOPE)
endfunction()

# For _proctor_sort_words. An unquoted `$<condition:a;b>` arrives in two, and CTest's properties join it.
macro(_proctor_rejoin_expression)
  set(first ${index})
  set(last ${index})
  _proctor_is_unclosed(unclosed "${word}")
  while(unclosed)
    set(is_typical FALSE)
    math(EXPR last "${last} + 1")
    if(NOT last LESS _proctor_count)
      break()
    endif()
    string(APPEND word ";${_proctor_word_${last}}")
    _proctor_is_unclosed(unclosed "${word}")
  endwhile()
  if(NOT unclosed)
    set(_proctor_word_${first} "${word}" PARENT_SCOPE)
    list(APPEND rejoined ${first})
    set(index ${last})
  endif()
endmacro()

# A keyword's values as one CMake list, which is empty if the keyword is absent.
function(_proctor_items out keyword)
  set(items "")
  if(keyword IN_LIST _proctor_given)
    foreach(index IN LISTS _proctor_at_${keyword})
      if(NOT _proctor_word_${index} STREQUAL "")
        list(APPEND items "${_proctor_word_${index}}")
      endif()
    endforeach()
  endif()
  if(items STREQUAL "CACHE")
    string(APPEND items ";") # set() would take it for its own keyword.
  endif()
  set(${out} "${items}" PARENT_SCOPE)
endfunction()

# A boolean as 0, 1 or a generator expression that gives one of them.
function(_proctor_truth out value)
  if(value MATCHES "\\$<")
    string(REPLACE ";" "$<SEMICOLON>" value "${value}")
    set(${out} "$<BOOL:${value}>" PARENT_SCOPE)
  elseif(value)
    set(${out} 1 PARENT_SCOPE)
  else()
    set(${out} 0 PARENT_SCOPE)
  endif()
endfunction()

# The truth of a keyword with an optional boolean.
function(_proctor_switch out keyword)
  _proctor_items(value ${keyword})
  if(keyword IN_LIST _proctor_given AND _proctor_at_${keyword} STREQUAL "")
    set(value ON)
  endif()
  _proctor_truth(value "${value}")
  set(${out} "${value}" PARENT_SCOPE)
endfunction()
