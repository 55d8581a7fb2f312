set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR s390x)
# The host's compiler, so that the project's own programs run without an emulator.
find_program(CMAKE_C_COMPILER cc NO_CMAKE_FIND_ROOT_PATH)
find_program(CMAKE_MAKE_PROGRAM ninja NO_CMAKE_FIND_ROOT_PATH)
set(CMAKE_FIND_ROOT_PATH "${CMAKE_CURRENT_LIST_DIR}/sysroot")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
