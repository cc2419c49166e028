# Builds fake_cuda/libcuda.so.1 and fake_cuda/libnvrtc.so.13.
include(environment.cmake)
if(NOT HOTLOOP_FAKE_GPU_ENVIRONMENT)
    message(STATUS "Skipping the tests on the fake GPU, which needs g++ and x86-64")
    return()
endif()
set(folder ${PROJECT_BINARY_DIR}/fake_cuda)

add_library(fake_driver SHARED block.c context.c device.c driver.c fiber.c grid.c memory.c module.c stream.c)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_source_files_properties(block.c device.c fiber.c grid.c PROPERTIES
    COMPILE_OPTIONS "-O2;-fno-sanitize=all;-fcf-protection=none")

# Cached modules go stale when anything that went into them changes.
file(GLOB ingredients CONFIGURE_DEPENDS device/*.h nvrtc.c ptx.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ingredients})
set(hash "${HOTLOOP_SANITIZE}")
foreach(ingredient ${ingredients})
    file(MD5 ${ingredient} part)
    string(MD5 hash "${hash}${part}")
endforeach()
string(SUBSTRING ${hash} 0 5 hash)

# The older one is in a folder of its own, where only the tests that ask for it find it.
foreach(major 12 13)
    add_library(fake_nvrtc_${major} SHARED nvrtc.c ptx.c)
    set_target_properties(fake_nvrtc_${major} PROPERTIES OUTPUT_NAME nvrtc SOVERSION ${major})
    target_include_directories(fake_nvrtc_${major} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
    target_compile_definitions(fake_nvrtc_${major} PRIVATE FAKE_MAJOR=${major}
        FAKE_CXX="${HOTLOOP_FAKE_CXX}" FAKE_DEVICE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/device" FAKE_BUILD_HASH=0x${hash})
endforeach()

foreach(library fake_driver fake_nvrtc_12 fake_nvrtc_13)
    set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
    target_compile_definitions(${library} PRIVATE FAKE_FRAME_BYTES=524288) # a GPU thread's limit
    target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    target_link_options(${library} PRIVATE -Wl,-z,nodelete)
endforeach()
set_target_properties(fake_nvrtc_12 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder}/older)
add_custom_target(fake_cuda DEPENDS fake_driver fake_nvrtc_12 fake_nvrtc_13)

hotloop_test(fake_cuda_test fake_cuda_test.c)
target_link_libraries(fake_cuda_test PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(fake_cuda_test fake_cuda)
set_tests_properties(fake_cuda_test PROPERTIES ENVIRONMENT "LD_LIBRARY_PATH=${folder};FAKE_CUDA_WATCHDOG_S=1")
