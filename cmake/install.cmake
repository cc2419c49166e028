# `cmake --install` and `cpack`. What is installed can be moved as a whole.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(hotloop_installed PROPERTIES INSTALL_RPATH $ORIGIN/${lib_from_bin})
set_target_properties(hotloop_shared PROPERTIES EXPORT_NAME hotloop)
set_target_properties(hotloop_installed PROPERTIES EXPORT_NAME command)
install(TARGETS hotloop_installed EXPORT hotloop)
install(TARGETS hotloop_shared EXPORT hotloop INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/hotloop.h TYPE INCLUDE)
install(DIRECTORY docs/ TYPE DOC FILES_MATCHING PATTERN *.md)
install(DIRECTORY examples/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples FILES_MATCHING PATTERN *.c PATTERN *.py PATTERN *.cfg PATTERN *.md
    PATTERN __pycache__ EXCLUDE)

if(NOT CMAKE_CROSSCOMPILING AND NOT HOTLOOP_SANITIZE)
    set(manual ${PROJECT_BINARY_DIR}/hotloop.1)
    add_custom_command(OUTPUT ${manual} DEPENDS hotloop cli/hotloop.1.in cmake/manual.cmake VERBATIM
        COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:hotloop> -DVERSION=${PROJECT_VERSION} -DOUTPUT=${manual}
                -DINPUT=${PROJECT_SOURCE_DIR}/cli/hotloop.1.in -P ${PROJECT_SOURCE_DIR}/cmake/manual.cmake)
    add_custom_target(manual ALL DEPENDS ${manual})
    install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

install(EXPORT hotloop NAMESPACE hotloop:: FILE hotloopConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/hotloop)
write_basic_package_version_file(hotloopConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/hotloopConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/hotloop)

file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/hotloop.pc.in hotloop.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hotloop.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# xxHash is compiled into the library, and its licence asks to go with it.
find_file(XXHASH_LICENCE copyright PATHS /usr/share/doc/libxxhash-dev NO_DEFAULT_PATH)
if(XXHASH_LICENCE)
    install(FILES ${XXHASH_LICENCE} TYPE DOC RENAME copyright.xxhash)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Hotloop project" CACHE STRING "The maintainer that the .deb names")
set(CPACK_PACKAGE_DESCRIPTION "The hotloop command, the library and its header.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc, libc6-dev")
include(CPack)
