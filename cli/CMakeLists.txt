file(GLOB command_sources CONFIGURE_DEPENDS *.c speedup/*.c ../server/*.c)
list(FILTER command_sources EXCLUDE REGEX "/main\\.c$")
embed(cli/speedup/prelude/probes.c speedup_probes_text command_sources)
embed(cli/speedup/prelude/style.css speedup_style_text command_sources)

# Linked statically, so that the command starts on a machine that lacks them.
foreach(name csv event_extra event_core sodium)
    find_library(${name}_ARCHIVE lib${name}.a REQUIRED)
    list(APPEND archives ${${name}_ARCHIVE})
endforeach()

add_library(hotloop_command STATIC ${command_sources})
target_include_directories(hotloop_command PUBLIC . ../protocol)
target_link_libraries(hotloop_command PUBLIC hotloop_static PkgConfig::JANSSON ${archives} m)

add_executable(hotloop main.c)
target_link_libraries(hotloop PRIVATE hotloop_command)
set_target_properties(hotloop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
