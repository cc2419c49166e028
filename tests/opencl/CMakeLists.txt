find_package(Python3 REQUIRED COMPONENTS Interpreter)
pkg_check_modules(OPENCL QUIET OpenCL)
file(GLOB OPENCL_DRIVERS /etc/OpenCL/vendors/*.icd)
find_library(HOTLOOP_OCLGRIND oclgrind-rt-icd PATH_SUFFIXES oclgrind)

add_test(NAME opencl_missing COMMAND ${PROJECT_BINARY_DIR}/hotloop bench ${PROJECT_SOURCE_DIR}/examples/scale.c n=8
    --seconds 0.01)
set_tests_properties(opencl_missing PROPERTIES ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT}"
    PASS_REGULAR_EXPRESSION "serial .*opencl[^\n]*(no OpenCL driver|OpenCL is missing)")

# The rest see the machine's drivers. PoCL's compiler never frees its memory, so the route's test counts buffers itself.
list(FILTER HOTLOOP_TEST_ENVIRONMENT EXCLUDE REGEX ^OCL_ICD)
list(APPEND HOTLOOP_TEST_ENVIRONMENT POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache/pocl ASAN_OPTIONS=detect_leaks=0)

hotloop_test(opencl_route_test route_test.c support.c ../api/support.c)
set_tests_properties(opencl_route_test PROPERTIES SKIP_RETURN_CODE 77)

function(opencl_test name environment)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT};${environment}" LABELS opencl TIMEOUT 1800)
endfunction()

function(skipped_test name reason)
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endfunction()

set(cases ${PROJECT_SOURCE_DIR}/tests/cases)
set(check Python3::Interpreter ${cases}/check.py --hotloop ${PROJECT_BINARY_DIR}/hotloop --routes opencl --no-fallback)
set(fuzz Python3::Interpreter ${PROJECT_SOURCE_DIR}/tests/random/fuzz.py --library $<TARGET_FILE:hotloop_shared>
    --out ${PROJECT_BINARY_DIR}/random-failures --routes opencl -j 1)

# Small calls would get one group, and never take a second step.
if(OPENCL_DRIVERS AND NOT HOTLOOP_SANITIZE)
    foreach(name ${HOTLOOP_ROUTE_TESTS})
        opencl_test(opencl_${name} HOTLOOP_TEST_ROUTES=opencl ${name})
    endforeach()
    foreach(name faults_deadline faults_sweep faults_process)
        opencl_test(opencl_${name} "HOTLOOP_TEST_ROUTES=opencl;HOTLOOP_OPENCL_GRID=3x1" ${name})
    endforeach()
    opencl_test(opencl_devices "" ${PROJECT_BINARY_DIR}/hotloop devices --json)
    set_tests_properties(opencl_devices PROPERTIES PASS_REGULAR_EXPRESSION "\"opencl\".*\"number\": 0")
    opencl_test(opencl_cases HOTLOOP_OPENCL_GRID=3x1
        ${check} ${CMAKE_CURRENT_SOURCE_DIR}/kernels ${cases}/errors --max-elements 10000)
    opencl_test(opencl_random HOTLOOP_OPENCL_GRID=3x1 ${fuzz} --seed 2001 --count 10)
else()
    skipped_test(opencl_cases "needs an OpenCL driver and a build without sanitizers")
endif()

# Oclgrind runs groups of several threads, as a GPU does. It cannot run all that LLVM's optimiser emits.
if(HOTLOOP_OCLGRIND AND OPENCL_VERSION VERSION_GREATER_EQUAL 3.0 AND NOT HOTLOOP_SANITIZE)
    add_library(exact_division_layer MODULE exact_division_layer.c)
    set(oclgrind OCL_ICD_VENDORS=${HOTLOOP_OCLGRIND} OPENCL_LAYERS=$<TARGET_FILE:exact_division_layer>
        OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 OCLGRIND_BUILD_OPTIONS=-cl-opt-disable OCLGRIND_NUM_THREADS=1)
    # These have few elements, but more work than an interpreter gets through.
    file(GLOB_RECURSE light_cases CONFIGURE_DEPENDS ${cases}/*.c)
    list(FILTER light_cases EXCLUDE REGEX "many_short_steps|small_arrays_between_loops|npb_gaussian_pairs")
    set(complaint "Oclgrind - |Kernel: +hl_step")
    opencl_test(oclgrind_cases "${oclgrind};HOTLOOP_OPENCL_GRID=3x4"
        ${check} ${CMAKE_CURRENT_SOURCE_DIR}/kernels ${light_cases} --max-elements 1000 --fail-on "${complaint}")
    opencl_test(oclgrind_one_group "${oclgrind};HOTLOOP_OPENCL_GRID=1x16"
        ${check} ${CMAKE_CURRENT_SOURCE_DIR}/kernels ${cases}/errors --max-elements 5000 --fail-on "${complaint}")
    opencl_test(oclgrind_random "${oclgrind};HOTLOOP_OPENCL_GRID=2x4" ${fuzz} --seed 3001 --count 15 --max-size 40)
    set_tests_properties(oclgrind_random PROPERTIES FAIL_REGULAR_EXPRESSION "${complaint}")
else()
    skipped_test(oclgrind_cases "needs Oclgrind, an OpenCL 3.0 loader with its headers, and no sanitizers")
endif()
