hotloop_test(bundle_library library.c)
target_link_libraries(bundle_library PRIVATE PkgConfig::JANSSON)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(environment ${HOTLOOP_TEST_ENVIRONMENT} HOTLOOP=$<TARGET_FILE:hotloop> PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli)
add_test(NAME bundle_command COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_command.py)
set_tests_properties(bundle_command PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")

include(../fake_cuda/environment.cmake)
if(HOTLOOP_FAKE_GPU_ENVIRONMENT)
    add_test(NAME bundle_gpu COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_gpu.py)
    set_tests_properties(bundle_gpu PROPERTIES TIMEOUT 900 LABELS fake_gpu
        ENVIRONMENT "${environment};${HOTLOOP_FAKE_GPU_ENVIRONMENT}")
endif()
