cmake_minimum_required(VERSION 3.21)
project(proctor-examples C)
enable_testing()

add_subdirectory(tracer)
