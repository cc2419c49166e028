find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(random_test name environment)
    add_test(NAME ${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/fuzz.py
        --library $<TARGET_FILE:hotloop_shared> --out ${PROJECT_BINARY_DIR}/random-failures ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 1800 PROCESSORS 2)
endfunction()

# Python is not built with AddressSanitizer, so its runtime must be loaded first.
set(environment "")
if(HOTLOOP_SANITIZE MATCHES address)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
        OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(environment LD_PRELOAD=${runtime} ASAN_OPTIONS=detect_leaks=0)
endif()

random_test(random_generator "" --routes openmp,sanitize --count 20)
random_test(random_cpu "${environment}" --routes serial,threads,auto --count 60)
if(HOTLOOP_FAKE_GPU_ENVIRONMENT AND NOT HOTLOOP_SANITIZE)
    random_test(random_fake_gpu "${HOTLOOP_FAKE_GPU_ENVIRONMENT}"
        --routes resident,launch,packed --seed 1001 --count 20 --max-size 600)
endif()
if(HOTLOOP_SANITIZE MATCHES thread)
    # ThreadSanitizer cannot be loaded into a running Python. The conformance cases cover that build.
    set_tests_properties(random_cpu PROPERTIES DISABLED TRUE)
endif()
