file(GLOB command_sources CONFIGURE_DEPENDS *.c)
list(FILTER command_sources EXCLUDE REGEX "/main\\.c$")
add_library(hotloop_command STATIC ${command_sources})
target_include_directories(hotloop_command PUBLIC .)
target_link_libraries(hotloop_command PUBLIC hotloop_static PkgConfig::JANSSON m)

add_executable(hotloop main.c)
target_link_libraries(hotloop PRIVATE hotloop_command)
set_target_properties(hotloop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
