cmake_minimum_required(VERSION 3.25)
project(vonk VERSION 0.1.0 DESCRIPTION "Apache Spark's core in C" LANGUAGES C)

option(VONK_PYTHON "Build the Python package" OFF)
option(VONK_TESTS "Build the C tests and benchmarks" OFF)
option(VONK_WERROR "Treat warnings as errors" OFF)
option(VONK_LTO "Optimise across files" ON)
set(VONK_BUNDLE "" CACHE PATH "Libraries to carry, as packaging/wheel/bundle.py gathers them")
set(VONK_SANITIZE "" CACHE STRING "address (with UBSan and the fuzz targets) or thread")

include(cmake/flags.cmake)
include(cmake/dependencies.cmake)
include(cmake/layout.cmake)

# The engine. The command, the public library and the Python extension each link what they use.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER engine_sources EXCLUDE REGEX "/src/(cli/main\\.c|api/[^/]*)$")
add_library(vonk_engine STATIC ${engine_sources})
target_include_directories(vonk_engine PUBLIC src include)
target_compile_definitions(vonk_engine PUBLIC _GNU_SOURCE VK_VERSION="${PROJECT_VERSION}")
target_link_libraries(vonk_engine PUBLIC vonk_dependencies)

# Each product has a file of its own.
file(GLOB products CONFIGURE_DEPENDS cmake/products/*.cmake)
foreach(product IN LISTS products)
  include(${product})
endforeach()

if(VONK_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
