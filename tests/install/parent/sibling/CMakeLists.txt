find_package(Proctor 0.1 REQUIRED COMPONENTS Rocprofiler)

add_executable(proctor IMPORTED)
set_target_properties(proctor PROPERTIES IMPORTED_LOCATION "${PROCTOR_EXECUTABLE}")
rocprofiler_add_integration_execute_test(component TARGET proctor ARGS --version)
