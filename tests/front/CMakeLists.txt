hotloop_test(front_signature signature_test.c support.c)
hotloop_test(front_decline decline_test.c support.c)
hotloop_test(front_shape shape_test.c support.c)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME front_kernels COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tests/cases/check.py
    ${CMAKE_CURRENT_SOURCE_DIR}/kernels --hotloop ${PROJECT_BINARY_DIR}/hotloop --routes serial,threads --no-fallback)
set_tests_properties(front_kernels PROPERTIES ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT}" TIMEOUT 900)

# Built only by name, with clang: the front end's own sources get libFuzzer's instrumentation.
if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
    file(GLOB front_end ${PROJECT_SOURCE_DIR}/src/compile/front/*.c)
    add_executable(fuzz_front EXCLUDE_FROM_ALL fuzz_front.c ${front_end})
    target_include_directories(fuzz_front PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_options(fuzz_front PRIVATE -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
    target_link_options(fuzz_front PRIVATE -fsanitize=fuzzer,address,undefined)
    target_link_libraries(fuzz_front PRIVATE hotloop_static m)
endif()
