# Libraries that every process links. The rest are loaded at first use (src/base/os/dynlib.h), and
# the build needs only their headers.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(BZip2 REQUIRED)
pkg_check_modules(linked REQUIRED IMPORTED_TARGET libuv liblz4 libzstd zlib libxxhash yajl)

add_library(vonk_dependencies INTERFACE)
target_link_libraries(vonk_dependencies INTERFACE
  PkgConfig::linked BZip2::BZip2 Threads::Threads m ${CMAKE_DL_LIBS})
