# The parts that the scripts load. Nothing here is tuned to the CPU that builds it.
add_library(bench_timer MODULE timer.c route.c tenant.c sockets.c)
add_executable(bench_startup startup.c)
add_executable(bench_dispatch dispatch.c)
foreach(part bench_timer bench_startup bench_dispatch)
    target_include_directories(${part} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/protocol)
    target_compile_options(${part} PRIVATE -O3)
    target_link_libraries(${part} PRIVATE hotloop_static Threads::Threads m)
endforeach()
add_custom_target(benchmarks DEPENDS bench_timer bench_startup bench_dispatch hotloop)

# nvcc is called directly: enabling CUDA as a language would slow down every configuration of the project.
find_program(NVCC nvcc PATHS /usr/local/cuda/bin)
if(NVCC)
    get_filename_component(toolkit ${NVCC} REALPATH)
    get_filename_component(toolkit ${toolkit}/../.. ABSOLUTE)
    set(rivals rivals/rival.cu rivals/scale.cu rivals/large.cu rivals/libraries.cu)
    add_custom_command(OUTPUT libbench_rivals.so DEPENDS ${rivals} rivals/rival.cuh VERBATIM
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
        COMMAND ${NVCC} -O3 -std=c++17 -shared -Xcompiler -fPIC,-Wall,-fopenmp -Xlinker -rpath,${toolkit}/lib64
                -gencode arch=compute_75,code=compute_75 -gencode arch=compute_90,code=sm_90
                ${rivals} -lcublas -lcublasLt -lcufft -lgomp -o ${CMAKE_CURRENT_BINARY_DIR}/libbench_rivals.so)
    add_custom_target(bench_rivals DEPENDS libbench_rivals.so)
    add_dependencies(benchmarks bench_rivals)
endif()

pkg_check_modules(OPENCL QUIET IMPORTED_TARGET OpenCL)
if(OPENCL_FOUND)
    add_library(bench_opencl MODULE rivals/opencl.c)
    target_link_libraries(bench_opencl PRIVATE PkgConfig::OPENCL)
    add_dependencies(benchmarks bench_opencl)
endif()
