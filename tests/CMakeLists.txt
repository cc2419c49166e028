pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Tests keep their compiled kernels apart from the user's. Only those of tests/opencl see an OpenCL driver.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/no-opencl)
set(HOTLOOP_TEST_ENVIRONMENT HOTLOOP_CACHE=${PROJECT_BINARY_DIR}/test-cache
    OCL_ICD_VENDORS=${PROJECT_BINARY_DIR}/no-opencl OCL_ICD_FILENAMES=)

# A cmocka program, which may include the library's own headers.
function(hotloop_test name)
    add_executable(${name} ${ARGN})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
    target_compile_definitions(${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    target_link_libraries(${name} PRIVATE hotloop_static PkgConfig::CMOCKA Threads::Threads m)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT}" TIMEOUT 900)
endfunction()

# Built only by name, with clang: the listed sources get libFuzzer's instrumentation.
function(hotloop_fuzzer name include_folder)
    if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
        add_executable(${name} EXCLUDE_FROM_ALL ${name}.c ${ARGN})
        target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/${include_folder})
        target_compile_options(${name} PRIVATE -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer,address,undefined)
        target_link_libraries(${name} PRIVATE hotloop_static m)
    endif()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
