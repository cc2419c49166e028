# A user's project, which builds a bundle with the installed command and calls it from C++.
cmake_minimum_required(VERSION 3.18)
project(consumer C CXX)
find_package(hotloop 0.1 REQUIRED)

add_executable(adopt ${EXAMPLES}/adopt/adopt.c)
target_link_libraries(adopt PRIVATE hotloop::hotloop)

add_custom_command(OUTPUT scale.hotloop scale_entry.h DEPENDS ${EXAMPLES}/scale.c VERBATIM
    COMMAND hotloop::command build ${EXAMPLES}/scale.c n=4 -o scale.hotloop)
add_executable(bundled bundled.cpp scale_entry.h)
target_compile_options(bundled PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_include_directories(bundled PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(bundled PRIVATE hotloop::hotloop)
