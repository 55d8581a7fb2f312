# Chooses the interpreter that runs pytest.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/State.cmake")

# The project's own where it has one, else the first on PATH that has pytest. With none, the test
# says how to get it.
function(_proctor_python out)
  if(Python3_EXECUTABLE)
    set(${out} "${Python3_EXECUTABLE}" PARENT_SCOPE)
    return()
  endif()
  _proctor_get(python _proctor_python)
  if(NOT python)
    _proctor_find_python(python)
    set_property(GLOBAL PROPERTY _proctor_python "${python}")
  endif()
  set(${out} "${python}" PARENT_SCOPE)
endfunction()

function(_proctor_find_python out)
  # The last choice comes first: a build tool may configure again under another PATH.
  set(candidates "$CACHE{_proctor_last_python}")
  string(REPLACE ":" ";" directories "$ENV{PATH}")
  foreach(directory IN LISTS directories)
    list(APPEND candidates "${directory}/python3" "${directory}/python")
    # pipx puts pytest on PATH, and not the interpreter that has it.
    if(EXISTS "${directory}/pytest" AND NOT IS_DIRECTORY "${directory}/pytest")
      file(REAL_PATH "${directory}/pytest" script)
      get_filename_component(beside "${script}" DIRECTORY)
      list(APPEND candidates "${beside}/python3")
    endif()
  endforeach()
  foreach(python IN LISTS candidates)
    if(IS_ABSOLUTE "${python}" AND EXISTS "${python}")
      execute_process(
        COMMAND
          "${python}" -c "import importlib.util as u, sys; sys.exit(not u.find_spec('pytest'))"
        RESULT_VARIABLE status
        OUTPUT_QUIET
        ERROR_QUIET
      )
      if(status EQUAL 0)
        set(_proctor_last_python "${python}" CACHE INTERNAL "")
        set(${out} "${python}" PARENT_SCOPE)
        return()
      endif()
    endif()
  endforeach()
  set(${out} python3 PARENT_SCOPE)
endfunction()
