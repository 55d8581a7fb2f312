# A project that brings its own Proctor. `run` copies the tracer example in.
cmake_minimum_required(VERSION 3.21)
project(parent NONE)
enable_testing()

add_subdirectory(vendor)

get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
if(NOT languages STREQUAL "NONE")
  message(FATAL_ERROR "Proctor enabled ${languages}")
endif()
message(STATUS "cross-compiling: ${CMAKE_CROSSCOMPILING}")

proctor_add_execute_test(without-find-package COMMAND true)
add_subdirectory(sibling)
add_subdirectory(tracer)
