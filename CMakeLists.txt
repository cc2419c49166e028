cmake_minimum_required(VERSION 3.18)
project(hotloop VERSION 0.1.0 LANGUAGES C
    DESCRIPTION "Runs C functions with OpenMP loops on one core, all cores or a GPU")

option(HOTLOOP_TESTS "Build the tests, which need cmocka" ON)
option(HOTLOOP_PYTHON "Build the Python package, which needs the headers of Python and NumPy" OFF)
set(HOTLOOP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")
if(HOTLOOP_SANITIZE)
    add_compile_options(-fsanitize=${HOTLOOP_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${HOTLOOP_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# Adds to the list `into` a C file that holds the text of `file` as the string `name`.
function(embed file name into)
    set(embedded ${PROJECT_BINARY_DIR}/embedded/${name}.c)
    add_custom_command(OUTPUT ${embedded} VERBATIM
        DEPENDS ${PROJECT_SOURCE_DIR}/${file} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
        COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/${file} -DOUTPUT=${embedded} -DNAME=${name}
                -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
    set(${into} ${${into}} ${embedded} PARENT_SCOPE)
endfunction()

# Files under a prelude/ folder are not compiled but embedded: src/cpu/prelude/team.h becomes hl_cpu_team_text.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
list(FILTER sources EXCLUDE REGEX "/prelude/")
file(GLOB preludes CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*/prelude/*)
foreach(prelude ${preludes})
    string(REGEX REPLACE "src/(.*)/prelude/([^.]*).*" "hl_\\1_\\2_text" name ${prelude})
    embed(${prelude} ${name} sources)
endforeach()

add_library(hotloop_objects OBJECT ${sources})
target_include_directories(hotloop_objects PRIVATE include protocol src)
target_link_libraries(hotloop_objects PRIVATE PkgConfig::HWLOC PkgConfig::JANSSON)

add_library(hotloop_shared SHARED $<TARGET_OBJECTS:hotloop_objects>)
add_library(hotloop_static STATIC $<TARGET_OBJECTS:hotloop_objects>)
foreach(library hotloop_shared hotloop_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME hotloop)
    target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${library} PRIVATE PkgConfig::HWLOC PkgConfig::JANSSON Threads::Threads ${CMAKE_DL_LIBS} m)
endforeach()

# Until 1.0 a minor release may change the interface. A wheel cannot hold links, so it has one name for the file.
set_target_properties(hotloop_shared PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(NOT SKBUILD)
    set_target_properties(hotloop_shared PROPERTIES VERSION ${PROJECT_VERSION})
endif()
target_link_options(hotloop_shared PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)

foreach(part cli bench examples)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
        add_subdirectory(${part})
    endif()
endforeach()
if(HOTLOOP_PYTHON)
    add_subdirectory(python)
endif()
if(NOT SKBUILD)
    include(cmake/install.cmake)
endif()
if(HOTLOOP_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
