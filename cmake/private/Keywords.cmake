# Every keyword: what it takes, and which function takes it.
include_guard(GLOBAL)

# Shapes:
#   flag          no value
#   bool          an optional boolean
#   one           exactly one value
#   words         arguments, each kept byte for byte
#   list          CMake lists
#   assignments   NAME=value lists
function(_proctor_define_keywords)
  set(functions "")
  set(shape "")
  foreach(word IN LISTS ARGV)
    if(word MATCHES "^for:(.*)")
      string(REPLACE "," ";" functions "${CMAKE_MATCH_1}")
    elseif(word MATCHES "^[a-z]+$")
      set(shape ${word})
    else()
      # No test's call could mean a keyword of proctor_install_tests.
      if(NOT functions STREQUAL "install")
        set_property(GLOBAL APPEND PROPERTY _proctor_keywords ${word})
      endif()
      foreach(function IN LISTS functions)
        set_property(GLOBAL PROPERTY _proctor_shape_${function}_${word} ${shape})
        set_property(GLOBAL APPEND PROPERTY _proctor_keywords_${function} ${word})
      endforeach()
    endif()
  endforeach()
endfunction()

# gersemi: off
_proctor_define_keywords(
  for:execute,validate,step,service,preset
    assignments  ENVIRONMENT ENVIRONMENT_MODIFICATION OWNED_ENVIRONMENT DEFAULT_IF_EXISTS
    flag         HERMETIC NO_SANITIZER_PRELOAD
    list         PRELOAD
    one          PRELOAD_VARIABLE
  for:execute,validate,step,service
    words        COMMAND LAUNCHER
    flag         COMMAND_EXPAND_LISTS ALLOW_SANITIZER_REPORTS
    one          WORKING_DIRECTORY STDIN_FILE STDOUT_FILE STDERR_FILE REGEX_SYNTAX TIMEOUT GRACE_PERIOD
    list         COPY PRESETS SKIP_UNLESS_EXISTS
                 PASS_REGULAR_EXPRESSION REQUIRE_REGULAR_EXPRESSION FAIL_REGULAR_EXPRESSION
  for:execute,validate,step
    bool         WILL_FAIL
    one          EXIT_SIGNAL SKIP_RETURN_CODE LEFTOVERS
    list         EXIT_CODE OUTPUTS SKIP_REGULAR_EXPRESSION
  for:execute,validate,service
    words        PROPERTIES
    flag         NO_DEFAULT_LABELS
    bool         DISABLED
    list         TARGET_DEPENDS LABELS DEPENDS FIXTURES_REQUIRED
  for:execute,validate
    flag         EVERY_RANK
    one          RANKS
    list         FIXTURES_SETUP FIXTURES_CLEANUP MATRIX MATRIX_EXCLUDE
  for:step,service
    one          WAIT_FOR_OUTPUT WAIT_FOR_FILE WAIT_FOR_PORT
  for:step
    flag         BEFORE DURING AFTER ALWAYS
    one          SIGNAL
  for:validate
    list         TEST_PATHS PYTHON_PATH IGNORE_REGULAR_EXPRESSION
    words        ARGS DISCOVERY_ARGS COMPARE
    flag         DISCOVER_CASES ISOLATE_CASES
    one          RELATIVE_TOLERANCE ABSOLUTE_TOLERANCE
  for:preset
    list         INHERITS
  for:variable
    one          TYPE DEFAULT
    list         CHOICES
    flag         REQUIRED
)

# CTest's properties that would overrule Proctor unseen, and three of our keywords that look like them.
set_property(GLOBAL PROPERTY _proctor_refused_properties
  PASS_REGULAR_EXPRESSION FAIL_REGULAR_EXPRESSION SKIP_REGULAR_EXPRESSION SKIP_RETURN_CODE WILL_FAIL
  TIMEOUT TIMEOUT_AFTER_MATCH TIMEOUT_SIGNAL_NAME TIMEOUT_SIGNAL_GRACE_PERIOD
  ENVIRONMENT ENVIRONMENT_MODIFICATION WORKING_DIRECTORY REQUIRE_REGULAR_EXPRESSION EXIT_CODE OUTPUTS)

set_property(GLOBAL PROPERTY _proctor_plain_properties
  ATTACHED_FILES ATTACHED_FILES_ON_FAIL COST GENERATED_RESOURCE_SPEC_FILE MEASUREMENT PROCESSORS
  PROCESSOR_AFFINITY REQUIRED_FILES RESOURCE_GROUPS RESOURCE_LOCK RUN_SERIAL)
# gersemi: on
