# Builds the examples against an installed Vonk:
#     cmake -S . -B build -DCMAKE_PREFIX_PATH="$(vonk config --prefix)" && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(vonk_examples LANGUAGES C)
find_package(vonk REQUIRED)

foreach(name kmeans pagerank pi terasort wordcount)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE vonk::vonk)
endforeach()
