cmake_minimum_required(VERSION 3.21)
project(stored NONE)
enable_testing()
find_package(Proctor 0.1 REQUIRED)

proctor_add_environment(base ENVIRONMENT "LEVEL=info;MODE=$<1:fast>" PRELOAD libm.so.6)
proctor_declare_variable(LEVEL CHOICES info debug REQUIRED)

proctor_add_execute_test(
  sort
  COMMAND sort -o <OUTPUT_DIR>/sorted.txt words.txt
  COPY words.txt
  PRESETS base
  ENVIRONMENT_MODIFICATION MODE=string_append:er
  OUTPUTS <OUTPUT_DIR>/sorted.txt
  FAIL_REGULAR_EXPRESSION "ERROR;FATAL"
  TIMEOUT 30
)
proctor_add_step(sort mode AFTER ALWAYS COMMAND printenv MODE PASS_REGULAR_EXPRESSION faster)
proctor_add_validate_test(sort COMPARE <OUTPUT_DIR>/sorted.txt sorted.txt PRESETS base)

set(PROCTOR_DEFAULT_PRESETS base)
proctor_add_execute_test(
  echo
  COMMAND echo <MATRIX:n>
  MATRIX n=1,2
  STDOUT_FILE <OUTPUT_DIR>/said.txt
)
proctor_add_validate_test(echo TEST_PATHS check.py DISCOVER_CASES)

proctor_add_service(
  server
  COMMAND sh -c "echo up <PORT:p> && exec sleep 600"
  WAIT_FOR_OUTPUT "up [0-9]+\n"
)
proctor_add_execute_test(client COMMAND grep <PORT:p> <LOG:server> FIXTURES_REQUIRED server)
proctor_add_execute_test(ranks COMMAND echo rank <RANK> RANKS 2 PASS_REGULAR_EXPRESSION "rank 1")
proctor_add_execute_test(fails COMMAND sh -c "exit 3")
proctor_add_execute_test(skips COMMAND false SKIP_RETURN_CODE 1)
proctor_add_execute_test(disabled COMMAND false DISABLED)

proctor_install_tests(DESTINATION installed)
