# For FetchContent and add_subdirectory: builds the binary for the host, and loads the package.
cmake_minimum_required(VERSION 3.21...4.0)

# Inside another project, project() would only add to its cache.
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  project(Proctor NONE)
endif()

# While configuring and not as a target, since the package runs the binary while configuring.
function(_proctor_build out)
  set(otherwise "or set PROCTOR_EXECUTABLE to a proctor binary of the same version.")
  # CMake's own prefixes are the target's when it cross-compiles.
  find_program(
    PROCTOR_CARGO
    cargo
    PATHS
    ENV PATH
    "$ENV{CARGO_HOME}/bin"
    "$ENV{HOME}/.cargo/bin"
    DOC "The cargo that builds Proctor"
    NO_DEFAULT_PATH
    NO_CMAKE_FIND_ROOT_PATH
  )
  mark_as_advanced(PROCTOR_CARGO)
  if(NOT PROCTOR_CARGO)
    message(
      FATAL_ERROR
      "Proctor is built with cargo, and there is none on PATH. "
      "Install Rust, set PROCTOR_CARGO, ${otherwise}"
    )
  endif()

  # Cargo and rustup read settings from the working directory and those above it. Both the source
  # and the build tree may lie below a project's own, which are meant for its target.
  set(neutral /)
  execute_process(
    COMMAND "${PROCTOR_CARGO}" --version --verbose
    WORKING_DIRECTORY ${neutral}
    OUTPUT_VARIABLE answer
  )
  if(NOT answer MATCHES "\nhost: ([^\n]+)")
    message(
      FATAL_ERROR
      "${PROCTOR_CARGO} does not run, or is not cargo. Correct PROCTOR_CARGO, ${otherwise}"
    )
  endif()
  set(host "${CMAKE_MATCH_1}")

  set(directory "${CMAKE_CURRENT_BINARY_DIR}/cargo")
  get_filename_component(beside_cargo "${PROCTOR_CARGO}" DIRECTORY)
  message(STATUS "Proctor: building for ${host}")
  # An empty CARGO_ENCODED_RUSTFLAGS outranks every other source of compiler flags.
  execute_process(
    COMMAND
      "${CMAKE_COMMAND}" -E env --unset=CC --unset=CFLAGS --unset=AR CARGO_ENCODED_RUSTFLAGS=
      "CARGO_BUILD_BUILD_DIR=${directory}" "PATH=$ENV{PATH}:${beside_cargo}" "${PROCTOR_CARGO}"
      build --locked --release --bin proctor --target ${host} --target-dir "${directory}"
      --manifest-path "${CMAKE_CURRENT_SOURCE_DIR}/Cargo.toml"
    WORKING_DIRECTORY ${neutral}
    RESULT_VARIABLE status
  )
  if(NOT status EQUAL 0)
    file(STRINGS Cargo.toml rust REGEX "^rust-version")
    string(REGEX MATCH "[0-9.]+" rust "${rust}")
    message(
      FATAL_ERROR
      "cargo could not build Proctor; its own message is above. It needs Rust ${rust} or newer, "
      "the host's cc, and the crates in Cargo.lock. Supply what is missing, ${otherwise}"
    )
  endif()

  set(executable "${directory}/${host}/release/proctor")
  string(REGEX REPLACE "[[*?]" "[\\0]" here "${CMAKE_CURRENT_SOURCE_DIR}")
  file(GLOB manifests CONFIGURE_DEPENDS "${here}/Cargo.*" "${here}/*.rs")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${here}/src/*" "${here}/cmake/*")
  set_property(
    DIRECTORY
    APPEND
    PROPERTY CMAKE_CONFIGURE_DEPENDS ${manifests} ${sources} "${executable}"
  )
  set(${out} "${executable}" PARENT_SCOPE)
endfunction()

# Has every later find_package(Proctor) load this copy. Only the cache reaches other directories,
# and it outlives this run, so the package answers only in a run that has come through here.
# Otherwise a project that fetches Proctor when find_package fails would never update it.
function(_proctor_answer_find_package)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/cmake")
  set(package "${CMAKE_CURRENT_BINARY_DIR}/package")
  set_property(GLOBAL PROPERTY _proctor_subproject TRUE)
  file(
    CONFIGURE
    OUTPUT "${package}/ProctorConfigVersion.cmake"
    CONTENT
      [[
get_property(added GLOBAL PROPERTY _proctor_subproject)
if(added)
  include([=[@source@/ProctorConfigVersion.cmake]=])
else()
  set(PACKAGE_VERSION_UNSUITABLE TRUE)
endif()
]]
    @ONLY
  )
  set(
    load
    [[
get_property(PROCTOR_EXECUTABLE GLOBAL PROPERTY _proctor_executable)
include([=[@source@/ProctorConfig.cmake]=])
]]
  )
  file(CONFIGURE OUTPUT "${package}/ProctorConfig.cmake" CONTENT "${load}" @ONLY)
  set(Proctor_DIR "${package}" CACHE PATH "The directory of Proctor's CMake package" FORCE)

  # With OVERRIDE_FIND_PACKAGE or FIND_PACKAGE_ARGS, FetchContent answers in our place, and knows
  # nothing of components.
  if(CMAKE_FIND_PACKAGE_REDIRECTS_DIR)
    set(extra "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/proctor-extra.cmake")
    file(CONFIGURE OUTPUT "${extra}" CONTENT "${load}" @ONLY)
  endif()
endfunction()

# Two parts of a project may each bring a copy. The first one serves both.
get_property(loaded GLOBAL PROPERTY _proctor_executable)
if(loaded)
  set(PROCTOR_EXECUTABLE "${loaded}")
else()
  if("${PROCTOR_EXECUTABLE}" STREQUAL "")
    _proctor_build(PROCTOR_EXECUTABLE)
  endif()
  set(Proctor_FOUND TRUE)
  include(cmake/ProctorConfig.cmake)
  if(NOT Proctor_FOUND)
    message(FATAL_ERROR "${Proctor_NOT_FOUND_MESSAGE}")
  endif()
  _proctor_answer_find_package()
endif()

if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  set(PROCTOR_EXECUTABLE "${PROCTOR_EXECUTABLE}" PARENT_SCOPE)
endif()
