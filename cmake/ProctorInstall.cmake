include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/private/Deferred.cmake")

# Apart from the others, which `lint` and `migrate` take for the keywords of a test.
# gersemi: off
_proctor_define_keywords(
  for:install
    one   DESTINATION COMPONENT
    list  FILES EXTERNAL_PATHS
)
# gersemi: on

# proctor_install_tests(DESTINATION <dir> [COMPONENT <name>] [FILES <path>...]
#                       [EXTERNAL_PATHS <path>...])
#
# Installs this project's Proctor tests and the files that they name, for ctest to run in <dir>.
function(proctor_install_tests)
  _proctor_take_arguments(proctor_install_tests ${ARGC})
  set(_proctor_name "")
  _proctor_parse(install 0)
  _proctor_items(destination DESTINATION)
  if(destination STREQUAL "")
    _proctor_fail("say where the tests go, with DESTINATION")
  endif()
  cmake_path(SET place NORMALIZE "${destination}/")
  _proctor_get(rival "_proctor_installed_to_${place}")
  if(rival)
    _proctor_fail("another call installs to ${destination}, and one would replace the other's tests")
  endif()
  set_property(GLOBAL PROPERTY "_proctor_installed_to_${place}" TRUE)
  _proctor_next_id(_proctor_id)
  _proctor_start_request()
  _proctor_add_install_rule("${destination}")

  set_property(GLOBAL APPEND PROPERTY _proctor_installs ${_proctor_id})
  set_property(GLOBAL PROPERTY _proctor_once_written _proctor_check_installs)
  get_property(scheduled DIRECTORY PROPERTY _proctor_scheduled SET)
  if(NOT scheduled)
    _proctor_schedule_directory_end()
  endif()
endfunction()

function(_proctor_start_request)
  set(json "")
  foreach(keyword FILES EXTERNAL_PATHS)
    _proctor_items(paths ${keyword})
    set(array "")
    foreach(path IN LISTS paths)
      if(path MATCHES "\\$<")
        _proctor_fail("${keyword} takes plain paths, not the generator expression ${path}")
      endif()
      get_filename_component(path "${path}" ABSOLUTE)
      cmake_path(IS_PREFIX CMAKE_BINARY_DIR "${path}" is_built)
      if(keyword STREQUAL "FILES" AND NOT is_built AND NOT EXISTS "${path}")
        _proctor_fail("FILES takes files and directories, and there is no ${path}")
      endif()
      _proctor_literal(path "${path}")
      string(APPEND array ", ${path}")
    endforeach()
    string(REGEX REPLACE "^, " "" array "${array}")
    string(TOLOWER ${keyword} key)
    string(APPEND json "\"${key}\": [${array}],\n")
  endforeach()
  foreach(
    pair
    source_dir=CMAKE_SOURCE_DIR
    build_dir=CMAKE_BINARY_DIR
    project=PROJECT_NAME
    project_dir=PROJECT_BINARY_DIR
    prefix=CMAKE_INSTALL_PREFIX
    strip=CMAKE_STRIP
  )
    string(REPLACE "=" ";" pair ${pair})
    list(POP_FRONT pair key variable)
    _proctor_literal(value "${${variable}}")
    string(APPEND json "\"${key}\": ${value},\n")
  endforeach()
  set(project "${PROJECT_BINARY_DIR}")
  set(request "${CMAKE_CURRENT_BINARY_DIR}/proctor/@install/${_proctor_id}.json")
  _proctor_keep(${_proctor_id} json project request)
endfunction()

# By way of a stage, so that file(INSTALL) sees to DESTDIR, the manifest and permissions.
function(_proctor_add_install_rule destination)
  _proctor_recall(${_proctor_id} request)
  _proctor_get(proctor _proctor_executable)
  foreach(variable proctor request destination)
    _proctor_quote(${variable} "${${variable}}")
  endforeach()
  string(
    CONFIGURE
      [[
function(_proctor_install proctor request destination)
  set(stage "${request}.stage")
  file(REMOVE_RECURSE "${stage}")
  if(NOT destination MATCHES "^/")
    set(destination "${CMAKE_INSTALL_PREFIX}/${destination}")
  endif()
  execute_process(
    COMMAND "${proctor}" install-tests "--config=${CMAKE_INSTALL_CONFIG_NAME}" --
      "${request}" "${stage}" "$ENV{DESTDIR}${destination}"
    RESULT_VARIABLE status)
  if(status EQUAL 0)
    file(INSTALL "${stage}/" DESTINATION "${destination}" USE_SOURCE_PERMISSIONS DIRECTORY_PERMISSIONS
      OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
    set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
  endif()
  file(REMOVE_RECURSE "${stage}")
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "proctor_install_tests: the tests are not installed (${status})")
  endif()
endfunction()
_proctor_install(@proctor@ @request@ @destination@)]]
    script
    @ONLY
  )
  _proctor_items(component COMPONENT)
  if(NOT component STREQUAL "")
    list(PREPEND component COMPONENT)
  endif()
  install(CODE "${script}" ${component})
endfunction()

# For the project's end, once the specs are written.
function(_proctor_check_installs)
  _proctor_get(installs _proctor_installs)
  set_property(GLOBAL PROPERTY _proctor_installs)
  _proctor_link_from_origin("${CMAKE_SOURCE_DIR}")
  foreach(id IN LISTS installs)
    _proctor_recall(${id} json project request)
    _proctor_list_specs(${id} "${project}")
    _proctor_recall(${id} specs)
    string(REGEX REPLACE "^," "" specs "${specs}")
    file(WRITE "${request}" "{\n${json}\"specs\": [${specs}\n]}\n")
    _proctor_call_binary(proctor_install_tests install-tests "${request}")
  endforeach()
endfunction()

# The copies keep their places relative to each other, so they can then keep their run paths too.
function(_proctor_link_from_origin directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  if(NOT targets STREQUAL "")
    set_target_properties(${targets} PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
  endif()
  get_directory_property(below DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(directory IN LISTS below)
    _proctor_link_from_origin("${directory}")
  endforeach()
endfunction()

# Adds to a request the specs in and below a binary directory, and saves their values as they are now.
function(_proctor_list_specs _proctor_id project)
  _proctor_get(ids _proctor_written)
  foreach(id IN LISTS ids)
    _proctor_disabled(disabled ${id})
    _proctor_recall(${id} home)
    cmake_path(IS_PREFIX project "${home}" is_ours)
    cmake_path(IS_PREFIX CMAKE_BINARY_DIR "${home}" is_in_tree)
    # One that lies outside the build tree is refused by name.
    if(disabled STREQUAL "1" OR (is_in_tree AND NOT is_ours))
      continue()
    endif()
    _proctor_save_unexpanded_values(${id})
    _proctor_literal(spec "${home}/proctor-spec.json")
    _proctor_extend(specs ",\n  ${spec}")
  endforeach()
endfunction()
