file(GLOB command_sources CONFIGURE_DEPENDS *.c speedup/*.c)
list(FILTER command_sources EXCLUDE REGEX "/main\\.c$")
embed(cli/speedup/prelude/probes.c speedup_probes_text command_sources)
embed(cli/speedup/prelude/style.css speedup_style_text command_sources)

# Linked statically, so that the command starts on a machine that lacks it.
find_library(CSV_ARCHIVE libcsv.a REQUIRED)

add_library(hotloop_command STATIC ${command_sources})
target_include_directories(hotloop_command PUBLIC .)
target_link_libraries(hotloop_command PUBLIC hotloop_static PkgConfig::JANSSON ${CSV_ARCHIVE} m)

add_executable(hotloop main.c)
target_link_libraries(hotloop PRIVATE hotloop_command)
set_target_properties(hotloop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
