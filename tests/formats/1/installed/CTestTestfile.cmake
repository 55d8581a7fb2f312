# Installed by Proctor. Run ctest here, with proctor on PATH.
get_filename_component(_proctor_root /proc/self/cwd REALPATH)
get_filename_component(_proctor_root "${_proctor_root}" ABSOLUTE)
add_test("sort" proctor run "${_proctor_root}/proctor/sort/proctor-spec.json")
set_tests_properties("sort" PROPERTIES
  FIXTURES_SETUP "sort"
  LABELS "integration-tests;execution"
  SKIP_RETURN_CODE "77"
  TIMEOUT "30"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("sort" PROPERTIES TIMEOUT 89)
endif()
add_test("sort.validate" proctor run "${_proctor_root}/proctor/sort.validate/proctor-spec.json")
set_tests_properties("sort.validate" PROPERTIES
  DISABLED "0"
  FIXTURES_REQUIRED "sort"
  LABELS "integration-tests;validation"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("sort.validate" PROPERTIES TIMEOUT 119)
endif()
add_test("echo.n-1" proctor run "${_proctor_root}/proctor/echo.n-1/proctor-spec.json")
set_tests_properties("echo.n-1" PROPERTIES
  FIXTURES_SETUP "echo.n-1;echo"
  LABELS "integration-tests;execution;n-1"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("echo.n-1" PROPERTIES TIMEOUT 119)
endif()
add_test("echo.n-2" proctor run "${_proctor_root}/proctor/echo.n-2/proctor-spec.json")
set_tests_properties("echo.n-2" PROPERTIES
  FIXTURES_SETUP "echo.n-2;echo"
  LABELS "integration-tests;execution;n-2"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("echo.n-2" PROPERTIES TIMEOUT 119)
endif()
add_test("echo.n-1.pytest" proctor run "${_proctor_root}/proctor/echo.n-1.pytest/proctor-spec.json")
set_tests_properties("echo.n-1.pytest" PROPERTIES
  DISABLED "0"
  FIXTURES_REQUIRED "echo.n-1"
  FIXTURES_SETUP "proctor-15fb421414097cc9b441d640f419ad61"
  LABELS "integration-tests;validation;n-1"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("echo.n-1.pytest" PROPERTIES TIMEOUT 119)
endif()
execute_process(
  COMMAND proctor discover "${_proctor_root}/proctor/echo.n-1.pytest/proctor-spec.json"
  OUTPUT_VARIABLE _proctor_tests
  RESULT_VARIABLE _proctor_status
  ERROR_QUIET
)
if(_proctor_status EQUAL 0)
  cmake_language(EVAL CODE "${_proctor_tests}")
else()
  # This test repeats the failure, where it will be seen.
  add_test("echo.n-1.validate" proctor discover "${_proctor_root}/proctor/echo.n-1.pytest/proctor-spec.json")
endif()
add_test("echo.n-2.pytest" proctor run "${_proctor_root}/proctor/echo.n-2.pytest/proctor-spec.json")
set_tests_properties("echo.n-2.pytest" PROPERTIES
  DISABLED "0"
  FIXTURES_REQUIRED "echo.n-2"
  FIXTURES_SETUP "proctor-46ba8bb2de7711381c21cdee99185601"
  LABELS "integration-tests;validation;n-2"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("echo.n-2.pytest" PROPERTIES TIMEOUT 119)
endif()
execute_process(
  COMMAND proctor discover "${_proctor_root}/proctor/echo.n-2.pytest/proctor-spec.json"
  OUTPUT_VARIABLE _proctor_tests
  RESULT_VARIABLE _proctor_status
  ERROR_QUIET
)
if(_proctor_status EQUAL 0)
  cmake_language(EVAL CODE "${_proctor_tests}")
else()
  # This test repeats the failure, where it will be seen.
  add_test("echo.n-2.validate" proctor discover "${_proctor_root}/proctor/echo.n-2.pytest/proctor-spec.json")
endif()
add_test("server.start" proctor run "${_proctor_root}/proctor/server.start/proctor-spec.json")
set_tests_properties("server.start" PROPERTIES
  FIXTURES_SETUP "server"
  LABELS "integration-tests;service"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("server.start" PROPERTIES TIMEOUT 119)
endif()
add_test("server.stop" proctor run "${_proctor_root}/proctor/server.start/proctor-spec.json" --stop)
set_tests_properties("server.stop" PROPERTIES
  DISABLED "0"
  FIXTURES_CLEANUP "server"
  LABELS "integration-tests;service"
  SKIP_RETURN_CODE "77"
  WORKING_DIRECTORY "${_proctor_root}")
add_test("client" proctor run "${_proctor_root}/proctor/client/proctor-spec.json")
set_tests_properties("client" PROPERTIES
  DISABLED "0"
  FIXTURES_REQUIRED "server"
  FIXTURES_SETUP "client"
  LABELS "integration-tests;execution"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("client" PROPERTIES TIMEOUT 119)
endif()
add_test("ranks" proctor run "${_proctor_root}/proctor/ranks/proctor-spec.json")
set_tests_properties("ranks" PROPERTIES
  FIXTURES_SETUP "ranks"
  LABELS "integration-tests;execution"
  PROCESSORS "2"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("ranks" PROPERTIES TIMEOUT 119)
endif()
add_test("fails" proctor run "${_proctor_root}/proctor/fails/proctor-spec.json")
set_tests_properties("fails" PROPERTIES
  FIXTURES_SETUP "fails"
  LABELS "integration-tests;execution"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("fails" PROPERTIES TIMEOUT 119)
endif()
add_test("skips" proctor run "${_proctor_root}/proctor/skips/proctor-spec.json")
set_tests_properties("skips" PROPERTIES
  FIXTURES_SETUP "skips"
  LABELS "integration-tests;execution"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("skips" PROPERTIES TIMEOUT 119)
endif()
add_test("disabled" proctor run "${_proctor_root}/proctor/disabled/proctor-spec.json")
set_tests_properties("disabled" PROPERTIES
  DISABLED "1"
  FIXTURES_SETUP "disabled"
  LABELS "integration-tests;execution"
  SKIP_RETURN_CODE "77"
  TIMEOUT "60"
  TIMEOUT_SIGNAL_GRACE_PERIOD "59"
  TIMEOUT_SIGNAL_NAME "SIGUSR2"
  WORKING_DIRECTORY "${_proctor_root}")
if(CMAKE_VERSION VERSION_LESS 3.27)
  set_tests_properties("disabled" PROPERTIES TIMEOUT 119)
endif()
