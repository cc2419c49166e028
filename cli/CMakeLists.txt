file(GLOB command_sources CONFIGURE_DEPENDS *.c speedup/*.c ../server/*.c)
list(FILTER command_sources EXCLUDE REGEX "/main\\.c$")
embed(cli/speedup/prelude/probes.c speedup_probes_text command_sources)
embed(cli/speedup/prelude/style.css speedup_style_text command_sources)

# Linked statically, so that the command starts on a machine that lacks them.
set(dependencies csv event_extra event_core sodium)
foreach(name ${dependencies})
    find_library(${name}_ARCHIVE lib${name}.a REQUIRED)
    list(APPEND archives ${${name}_ARCHIVE})
endforeach()

add_library(hotloop_command STATIC ${command_sources})
target_include_directories(hotloop_command PUBLIC . ../protocol)
target_link_libraries(hotloop_command PUBLIC hotloop_static PkgConfig::JANSSON ${archives} m)

add_executable(hotloop main.c)
target_link_libraries(hotloop PRIVATE hotloop_command)
set_target_properties(hotloop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The one that is installed and packaged links everything dynamically, as the licence of libcsv asks.
add_executable(hotloop_installed main.c)
target_link_libraries(hotloop_installed PRIVATE $<TARGET_FILE:hotloop_command> hotloop_shared PkgConfig::JANSSON m)
foreach(name ${dependencies})
    get_filename_component(folder ${${name}_ARCHIVE} DIRECTORY)
    find_library(${name}_LIBRARY ${name} HINTS ${folder} REQUIRED)
    target_link_libraries(hotloop_installed PRIVATE ${${name}_LIBRARY})
endforeach()
add_dependencies(hotloop_installed hotloop_command)
set_target_properties(hotloop_installed PROPERTIES OUTPUT_NAME hotloop)
