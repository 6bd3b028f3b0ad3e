# libvonk, the public C library, with its header and its pkg-config and CMake package files.
file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.c)

# Tests link these objects directly, so that they run under the sanitizers.
add_library(vonk_api OBJECT ${api_sources})
target_link_libraries(vonk_api PUBLIC vonk_engine)
if(VONK_SANITIZE)
  return()
endif()

add_library(vonk_library SHARED)
target_link_libraries(vonk_library PRIVATE vonk_api)
# It is never unloaded, since it leaves a handler for the exit (standalone/exit_notice.c).
target_link_options(vonk_library PRIVATE LINKER:--no-undefined LINKER:-z,nodelete)
target_include_directories(vonk_library INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${vonk_include_dir}>)
set_target_properties(vonk_library PROPERTIES OUTPUT_NAME vonk EXPORT_NAME vonk)
if(NOT VONK_PYTHON) # A wheel cannot hold the links that a versioned name needs.
  set_target_properties(vonk_library PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()
add_dependencies(products vonk_library)

install(TARGETS vonk_library EXPORT vonk DESTINATION ${vonk_lib_dir})
install(DIRECTORY include/vonk DESTINATION ${vonk_include_dir})
install(EXPORT vonk NAMESPACE vonk:: FILE vonk-config.cmake DESTINATION ${vonk_lib_dir}/cmake/vonk)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(vonk-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(cmake/templates/vonk.pc.in vonk.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/vonk-config-version.cmake DESTINATION ${vonk_lib_dir}/cmake/vonk)
install(FILES ${PROJECT_BINARY_DIR}/vonk.pc DESTINATION ${vonk_lib_dir}/pkgconfig)
