if(SKBUILD)
    set(required REQUIRED)
endif()
find_package(Python3 3.11 ${required} COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python3_FOUND)
    message(WARNING "The Python package is not built: it needs Python 3.11 and NumPy, with their headers")
    return()
endif()

# One binary serves every Python from 3.11.
add_library(hotloop_python MODULE native/call.c native/handle.c native/value.c)
target_compile_definitions(hotloop_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(hotloop_python SYSTEM PRIVATE ${Python3_INCLUDE_DIRS} ${Python3_NumPy_INCLUDE_DIRS})
target_link_libraries(hotloop_python PRIVATE hotloop_shared Threads::Threads)
set(package ${CMAKE_CURRENT_BINARY_DIR}/hotloop)
set_target_properties(hotloop_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
    LIBRARY_OUTPUT_DIRECTORY ${package})

if(NOT SKBUILD)
    # So that this folder of the build works as PYTHONPATH.
    file(MAKE_DIRECTORY ${package}/bin)
    file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} hotloop/*.py*)
    foreach(module ${modules})
        file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
    endforeach()
    file(CREATE_LINK ../../../hotloop ${package}/bin/hotloop SYMBOLIC)
    return()
endif()

# NVIDIA's wheels put NVRTC in these folders. Unlike a RUNPATH, an RPATH also serves what NVRTC itself loads.
set_target_properties(hotloop_shared PROPERTIES
    INSTALL_RPATH "$ORIGIN/../../nvidia/cu13/lib;$ORIGIN/../../nvidia/cuda_nvrtc/lib"
    LINK_FLAGS -Wl,--disable-new-dtags)
set_target_properties(hotloop_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(hotloop_installed PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS hotloop_python DESTINATION hotloop)
install(TARGETS hotloop_installed DESTINATION hotloop/bin)
install(TARGETS hotloop_shared LIBRARY DESTINATION hotloop/lib NAMELINK_SKIP)
install(FILES ${PROJECT_SOURCE_DIR}/include/hotloop.h DESTINATION hotloop/include)

# For the libraries that scripts/build-wheel copies in, and for xxHash, which is compiled in.
file(GLOB licences LIST_DIRECTORIES false
    /usr/share/doc/libcsv[0-9]*/copyright /usr/share/doc/libevent-core-*/copyright /usr/share/doc/libevent-extra-*/copyright
    /usr/share/doc/libhwloc[0-9]*/copyright /usr/share/doc/libjansson[0-9]*/copyright
    /usr/share/doc/libsodium[0-9]*/copyright /usr/share/doc/libudev[0-9]*/copyright
    /usr/share/doc/libxxhash-dev/copyright /usr/share/common-licenses/LGPL-2.1)
foreach(licence ${licences})
    string(REPLACE /copyright "" name ${licence})
    get_filename_component(name ${name} NAME)
    get_filename_component(text ${licence} REALPATH)
    install(FILES ${text} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME ${name})
endforeach()
