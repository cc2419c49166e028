set(environment ${HOTLOOP_TEST_ENVIRONMENT} PYTHONDONTWRITEBYTECODE=1)

add_test(NAME adopt COMMAND adopt WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(adopt PROPERTIES ENVIRONMENT "${environment}" PASS_REGULAR_EXPRESSION "^3 5 7 9\n$")

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME bench COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_bench.py ${PROJECT_BINARY_DIR})
set_tests_properties(bench PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900 PROCESSORS 2)
if(HOTLOOP_SANITIZE)
    message(STATUS "The bench test is disabled: Python cannot load a library built with sanitizers")
    set_tests_properties(bench PROPERTIES DISABLED ON)
endif()
