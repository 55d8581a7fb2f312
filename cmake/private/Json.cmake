# Writes one value down as JSON.
#
# file(GENERATE) expands generator expressions after any escaping, so their results cannot go into
# JSON. The spec holds {"generated": key}, and a values file holds the raw result. That
# file's text collects in the test's field `values`.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Arguments.cmake")

# file(GENERATE) drops a carriage return at the end of a line, so none may stand there.
function(_proctor_generated out expression)
  string(MD5 key "${expression}")
  string(ASCII 30 guard)
  string(REPLACE "\r\n" "\r${guard}\n" expression "${expression}")
  _proctor_extend(values "#proctor-value ${key}\n${expression}${guard}\n"
  )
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
