hotloop_test(cli_units units.c)
target_link_libraries(cli_units PRIVATE hotloop_command)
hotloop_test(cli_statistics statistics.c)
target_link_libraries(cli_statistics PRIVATE hotloop_command)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(topic arguments files bench explain speedup timings)
    add_test(NAME cli_${topic} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
    set_tests_properties(cli_${topic} PROPERTIES TIMEOUT 900
        ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT};HOTLOOP=$<TARGET_FILE:hotloop>")
endforeach()

include(../fake_cuda/environment.cmake)
if(HOTLOOP_FAKE_GPU_ENVIRONMENT)
    foreach(topic link speedup_gpu)
        add_test(NAME cli_${topic} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
        set_tests_properties(cli_${topic} PROPERTIES TIMEOUT 900 LABELS fake_gpu
            ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT};${HOTLOOP_FAKE_GPU_ENVIRONMENT};HOTLOOP=$<TARGET_FILE:hotloop>")
    endforeach()
endif()

set(reader array.c failure.c npy.c npy_header.c record.c text.c)
list(TRANSFORM reader PREPEND ${PROJECT_SOURCE_DIR}/cli/)
hotloop_fuzzer(fuzz_npy cli ${reader})
