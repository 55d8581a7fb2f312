# Words that may name a target, which then stands for its file.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Json.cmake")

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
      _proctor_extend(preload_targets "${library};")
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

function(_proctor_drop_existing variable)
  set(missing "")
  foreach(target IN LISTS ${variable})
    if(NOT TARGET "${target}" AND NOT target STREQUAL "")
      list(APPEND missing "${target}")
    endif()
  endforeach()
  set(${variable} "${missing}" PARENT_SCOPE)
endfunction()
