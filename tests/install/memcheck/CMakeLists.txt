# `run` copies faulty.c in.
cmake_minimum_required(VERSION 3.21)
project(memcheck C)
include(CTest)
find_package(Proctor REQUIRED)

add_executable(faulty faulty.c)
target_link_libraries(faulty PRIVATE -pthread)
foreach(fault overrun leak nothing)
  add_test(NAME plain-${fault} COMMAND faulty ${fault})
  proctor_add_execute_test(ours-${fault} COMMAND faulty ${fault})
endforeach()

# No program starts here, so whatever valgrind said of Proctor itself would stand.
proctor_add_execute_test(ours-skipped COMMAND faulty overrun SKIP_UNLESS_EXISTS absent)

proctor_add_execute_test(ours-writer COMMAND faulty nothing STDOUT_FILE <OUTPUT_DIR>/said.txt)
proctor_add_validate_test(ours-writer COMPARE <OUTPUT_DIR>/said.txt expected.txt)
