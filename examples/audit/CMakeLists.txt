# An ordinary project that knows nothing of Proctor. Run `proctor ctest` in its build tree.
cmake_minimum_required(VERSION 3.21)
project(audit C)
enable_testing()

add_executable(tool tool.c)
target_compile_options(tool PRIVATE -g -fsanitize=undefined)
target_link_options(tool PRIVATE -fsanitize=undefined)

foreach(command parse checksum serve drain)
  add_test(NAME ${command} COMMAND tool ${command})
endforeach()
set_tests_properties(parse PROPERTIES PASS_REGULAR_EXPRESSION "parsed [0-9]+ lines")
set_tests_properties(drain PROPERTIES TIMEOUT 2 LABELS hangs)
