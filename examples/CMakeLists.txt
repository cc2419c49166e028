# The .c files beside this one are kernels, which Hotloop compiles when it opens them.
add_executable(adopt adopt/adopt.c)
target_link_libraries(adopt PRIVATE hotloop_shared)
