hotloop_test(cpu_pool pool.c)
set_tests_properties(cpu_pool PROPERTIES LABELS race)

hotloop_test(cpu_crowding crowding.c)

hotloop_test(cpu_unload unload.c)
target_compile_definitions(cpu_unload PRIVATE LIBRARY="$<TARGET_FILE:hotloop_shared>")
add_dependencies(cpu_unload hotloop_shared)

hotloop_test(cpu_routes routes.c ../api/support.c)
target_link_options(cpu_routes PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc)
