# tests/c/AREA/NAME_test.c is the cmocka program AREA_NAME_test, and the folder's other files
# are its support code. tests/fuzz/NAME_fuzz.c is a libFuzzer target. bench/c/NAME.c is
# bench_NAME. tests/c/support is shared by all of them.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS tests/c/*.c)
list(FILTER support_sources EXCLUDE REGEX "_test\\.c$")
add_library(vonk_test_support STATIC ${support_sources} $<TARGET_OBJECTS:vonk_api>)
target_include_directories(vonk_test_support PUBLIC tests/c)
target_compile_definitions(vonk_test_support PUBLIC VK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(vonk_test_support PUBLIC vonk_engine PkgConfig::cmocka)

function(vonk_test_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE vonk_test_support)
endfunction()

# Only these areas start threads, so only they run under TSan.
set(threaded_areas api cluster driver executor net status)

file(GLOB test_sources CONFIGURE_DEPENDS tests/c/*/*_test.c)
foreach(source IN LISTS test_sources)
  string(REGEX MATCH "([^/]+)/([^/]+)\\.c$" _ ${source})
  set(name ${CMAKE_MATCH_1}_${CMAKE_MATCH_2})
  if(NOT VONK_SANITIZE STREQUAL "thread" OR CMAKE_MATCH_1 IN_LIST threaded_areas)
    vonk_test_program(${name} ${source})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  endif()
endforeach()

if(VONK_SANITIZE STREQUAL "address")
  file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*_fuzz.c)
  foreach(source IN LISTS fuzz_sources)
    get_filename_component(name ${source} NAME_WE)
    vonk_test_program(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    file(GLOB seeds CONFIGURE_DEPENDS tests/fuzz/seeds/${name}/*)
    list(JOIN seeds "," seeds)
    list(TRANSFORM seeds PREPEND -seed_inputs=)
    add_test(NAME ${name} COMMAND ${name} -seed=1 -runs=5000 ${seeds})
  endforeach()
elseif(NOT VONK_SANITIZE)
  file(GLOB bench_sources CONFIGURE_DEPENDS bench/c/*.c)
  foreach(source IN LISTS bench_sources)
    get_filename_component(name ${source} NAME_WE)
    if(name STREQUAL "workloads")
      # As users link it. Inside the program, the engine's globals would count as the user's, and
      # each task would get a new runner.
      add_executable(bench_${name} ${source})
      target_link_libraries(bench_${name} PRIVATE vonk_library vonk_engine)
    else()
      vonk_test_program(bench_${name} ${source})
    endif()
  endforeach()
endif()

# The C examples, so that they run under the sanitizers too. tests/system checks their answers.
function(vonk_example_test name)
  vonk_test_program(example_${name} examples/c/${name}.c)
  add_test(NAME example_${name} COMMAND example_${name} ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # A runner's report reaches the output, but not the exit status.
  set_tests_properties(example_${name} PROPERTIES TIMEOUT 600 FAIL_REGULAR_EXPRESSION "Sanitizer")
endfunction()

vonk_example_test(kmeans examples/c/data/points.txt 2)
vonk_example_test(pagerank examples/c/data/links.txt)
vonk_example_test(pi 2)
vonk_example_test(terasort 20000)
vonk_example_test(wordcount LICENSE)
