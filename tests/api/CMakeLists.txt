# These run on each route in $HOTLOOP_TEST_ROUTES.
set(HOTLOOP_ROUTE_TESTS api_calls api_state api_aliasing CACHE INTERNAL "")

foreach(name calls state aliasing arguments opening fallback baseline cache)
    hotloop_test(api_${name} ${name}.c support.c)
endforeach()

hotloop_test(api_cache_processes cache_processes.c child.c support.c)
target_link_options(api_cache_processes PRIVATE -Wl,--wrap=write,--wrap=fopen)
