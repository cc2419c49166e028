hotloop_test(cli_units units.c)
target_link_libraries(cli_units PRIVATE hotloop_command)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(topic arguments files bench explain)
    add_test(NAME cli_${topic} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
    set_tests_properties(cli_${topic} PROPERTIES TIMEOUT 900
        ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT};HOTLOOP=$<TARGET_FILE:hotloop>")
endforeach()

include(../fake_cuda/environment.cmake)
if(HOTLOOP_FAKE_GPU_ENVIRONMENT)
    add_test(NAME cli_link COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_link.py)
    set_tests_properties(cli_link PROPERTIES TIMEOUT 900 LABELS fake_gpu
        ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT};${HOTLOOP_FAKE_GPU_ENVIRONMENT};HOTLOOP=$<TARGET_FILE:hotloop>")
endif()

set(reader array.c failure.c npy.c npy_header.c record.c text.c)
list(TRANSFORM reader PREPEND ${PROJECT_SOURCE_DIR}/cli/)
hotloop_fuzzer(fuzz_npy cli ${reader})
