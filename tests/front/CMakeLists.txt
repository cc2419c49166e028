hotloop_test(front_signature signature_test.c support.c)
hotloop_test(front_decline decline_test.c support.c)
hotloop_test(front_shape shape_test.c support.c)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME front_kernels COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tests/cases/check.py
    ${CMAKE_CURRENT_SOURCE_DIR}/kernels --hotloop ${PROJECT_BINARY_DIR}/hotloop --routes serial,threads --no-fallback)
set_tests_properties(front_kernels PROPERTIES ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT}" TIMEOUT 900)

file(GLOB front_end ${PROJECT_SOURCE_DIR}/src/compile/front/*.c)
hotloop_fuzzer(fuzz_front src ${front_end})
