# Libraries that every process links. The rest are loaded at first use (src/base/os/dynlib.h), and
# the build needs only their headers.
find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)
add_library(vonk_dependencies INTERFACE)

if(VONK_BUNDLE)
  # pip may put the command anywhere, so it can have no path to shared libraries.
  foreach(archive libuv.a liblz4.a libzstd.a libz.a libxxhash.a libyajl_s.a libbz2.a)
    find_library(VONK_${archive} ${archive} REQUIRED)
    target_link_libraries(vonk_dependencies INTERFACE ${VONK_${archive}})
  endforeach()
  target_link_libraries(vonk_dependencies INTERFACE rt)
  target_link_options(vonk_dependencies INTERFACE LINKER:--exclude-libs,ALL)
else()
  find_package(PkgConfig REQUIRED)
  find_package(BZip2 REQUIRED)
  pkg_check_modules(linked REQUIRED IMPORTED_TARGET libuv liblz4 libzstd zlib libxxhash yajl)
  target_link_libraries(vonk_dependencies INTERFACE PkgConfig::linked BZip2::BZip2)
endif()
target_link_libraries(vonk_dependencies INTERFACE Iconv::Iconv Threads::Threads m ${CMAKE_DL_LIBS})
