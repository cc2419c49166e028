# NAME runs on the machine's own GPU, and is skipped where there is none. NAME_fake_gpu runs on tests/fake_cuda.
include(../fake_cuda/environment.cmake)

function(add_fake_gpu_test name)
    if(HOTLOOP_FAKE_GPU_ENVIRONMENT)
        cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LABELS;ENVIRONMENT")
        add_dependencies(${name} fake_cuda)
        add_test(NAME ${name}_fake_gpu COMMAND ${name})
        set(environment ${HOTLOOP_TEST_ENVIRONMENT} ${HOTLOOP_FAKE_GPU_ENVIRONMENT} ${arg_ENVIRONMENT})
        set_tests_properties(${name}_fake_gpu PROPERTIES
            ENVIRONMENT "${environment}" LABELS "fake_gpu;${arg_LABELS}" TIMEOUT 900)
    endif()
endfunction()

foreach(part mailbox neighbour ring state)
    hotloop_test(cuda_${part}_test ${part}_test.c support.c)
    set_tests_properties(cuda_${part}_test PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)
    add_fake_gpu_test(cuda_${part}_test LABELS race)
endforeach()

hotloop_test(cuda_conditions_test conditions_test.c support.c ../api/child.c)
target_link_options(cuda_conditions_test PRIVATE -Wl,--wrap=dlopen)
target_compile_definitions(cuda_conditions_test PRIVATE
    OLDER_NVRTC="${PROJECT_BINARY_DIR}/fake_cuda/older/libnvrtc.so.12")
set_tests_properties(cuda_conditions_test PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  . 0 test" RESOURCE_LOCK gpu)
add_fake_gpu_test(cuda_conditions_test)

# It scripts the timings. A late copy may read a slot that is being refilled, and is then ignored: no test for races.
hotloop_test(cuda_tuning_test tuning_test.c support.c)
target_link_options(cuda_tuning_test PRIVATE -Wl,--wrap=hl_trial_time)
set_tests_properties(cuda_tuning_test PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)
add_fake_gpu_test(cuda_tuning_test)

if(NOT HOTLOOP_FAKE_GPU_ENVIRONMENT)
    return()
endif()

foreach(name ${HOTLOOP_ROUTE_TESTS})
    add_fake_gpu_test(${name} ENVIRONMENT HOTLOOP_TEST_ROUTES=resident,launch,gpu-serial)
endforeach()

# This one counts leaks itself, as some trials cannot help leaking.
hotloop_test(cuda_failure_test failure_test.c support.c ../api/child.c)
target_link_options(cuda_failure_test PRIVATE -Wl,--wrap=dlopen)
add_dependencies(cuda_failure_test fake_cuda)
set_property(TEST cuda_failure_test APPEND PROPERTY ENVIRONMENT ${HOTLOOP_FAKE_GPU_ENVIRONMENT} FAKE_CUDA_STRICT=0)

hotloop_test(cuda_device_test device_test.c support.c)
add_dependencies(cuda_device_test fake_cuda)
set_property(TEST cuda_device_test APPEND PROPERTY ENVIRONMENT ${HOTLOOP_FAKE_GPU_ENVIRONMENT} FAKE_CUDA_DEVICES=2)

# With a real NVRTC at hand, it too must accept every kernel of the conformance cases. It is not built for sanitizers.
find_library(HOTLOOP_REAL_NVRTC NAMES libnvrtc.so.13 libnvrtc.so.12 nvrtc
    PATHS /usr/local/cuda ENV CUDA_HOME PATH_SUFFIXES lib lib64)
hotloop_test(cuda_real_nvrtc_test real_nvrtc_test.c)
add_dependencies(cuda_real_nvrtc_test fake_cuda)
if(HOTLOOP_REAL_NVRTC AND NOT HOTLOOP_SANITIZE)
    set(real_nvrtc FAKE_NVRTC_REAL=${HOTLOOP_REAL_NVRTC})
    set_property(TEST cuda_real_nvrtc_test APPEND PROPERTY ENVIRONMENT ${HOTLOOP_FAKE_GPU_ENVIRONMENT} ${real_nvrtc})
else()
    set_tests_properties(cuda_real_nvrtc_test PROPERTIES DISABLED ON)
    add_test(NAME cases_real_nvrtc COMMAND ${CMAKE_COMMAND} -E echo "skipped: needs NVRTC and a build without sanitizers")
    set_tests_properties(cases_real_nvrtc PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endif()

# Only the larger calls get several blocks. `launch` runs the same text as `resident`, so small ones do for it.
if(HOTLOOP_SANITIZE)
    set(most_elements 10000)
else()
    set(most_elements 2100000)
endif()
hotloop_case_tests(NAME cases_fake_resident ROUTES resident MAX_ELEMENTS ${most_elements}
    ENVIRONMENT ${HOTLOOP_FAKE_GPU_ENVIRONMENT} ${real_nvrtc})
hotloop_case_tests(NAME cases_fake_launch ROUTES launch,gpu-serial MAX_ELEMENTS 10000
    ENVIRONMENT ${HOTLOOP_FAKE_GPU_ENVIRONMENT} ${real_nvrtc})

# The cases that promise to run in chunks.
file(GLOB_RECURSE cases CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c ${PROJECT_SOURCE_DIR}/tests/cases/*.c)
foreach(case ${cases})
    file(STRINGS ${case} promise REGEX "^// expect: chunks")
    if(promise)
        list(APPEND chunked_cases ${case})
    endif()
endforeach()
find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME cases_fake_chunks COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tests/cases/check.py ${chunked_cases}
    --hotloop ${PROJECT_BINARY_DIR}/hotloop --routes pipeline,packed --jobs 2 --max-elements ${most_elements})
set(environment ${HOTLOOP_TEST_ENVIRONMENT} ${HOTLOOP_FAKE_GPU_ENVIRONMENT} ${real_nvrtc})
set_tests_properties(cases_fake_chunks PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 1800 PROCESSORS 2)
