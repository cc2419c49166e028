# These run on each route in $HOTLOOP_TEST_ROUTES.
set(HOTLOOP_ROUTE_TESTS api_calls api_state api_aliasing CACHE INTERNAL "")

foreach(name calls state aliasing arguments opening fallback baseline cache)
    hotloop_test(api_${name} ${name}.c support.c)
endforeach()
