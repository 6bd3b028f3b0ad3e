# The Python package: one build for the stable ABI serves Python 3.10 and later.
if(NOT VONK_PYTHON)
  return()
endif()

file(GLOB_RECURSE extension_sources CONFIGURE_DEPENDS python/ext/*.c)
if(extension_sources)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  if(Python_SOABI MATCHES "^cpython-[0-9]+t")
    message(FATAL_ERROR "Vonk does not run on free-threaded Python, which ${Python_EXECUTABLE} is; "
                        "use an ordinary build of Python 3.10 or later")
  endif()
  add_library(_core MODULE ${extension_sources})
  set_target_properties(_core PROPERTIES PREFIX "" SUFFIX .abi3.so)
  target_compile_definitions(_core PRIVATE Py_LIMITED_API=0x030A0000)
  target_include_directories(_core PRIVATE python/ext)
  target_link_libraries(_core PRIVATE vonk_engine Python::Module)
  add_dependencies(products _core)
  install(TARGETS _core DESTINATION vonk)
endif()
add_library(sail_gate MODULE python/sail_gate/gate.c)
set_target_properties(sail_gate PROPERTIES PREFIX "")
target_compile_definitions(sail_gate PRIVATE _GNU_SOURCE)
target_link_libraries(sail_gate PRIVATE Threads::Threads)
add_dependencies(products sail_gate)
install(TARGETS sail_gate DESTINATION vonk/_sql)
install(DIRECTORY python/vonk/ DESTINATION vonk OPTIONAL PATTERN __pycache__ EXCLUDE)

# The command on PATH is the binary itself, so that no interpreter starts in front of it.
if(SKBUILD)
  install(TARGETS vonk DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS vonk DESTINATION ../../../bin)
endif()

# What SPARK_HOME names under `vonk exec`. findspark insists on finding a py4j archive there.
set(home ${PROJECT_BINARY_DIR}/spark-home)
file(MAKE_DIRECTORY ${home}/python/lib)
file(CONFIGURE OUTPUT ${home}/RELEASE CONTENT "Spark 4.1.2, as followed by Vonk ${PROJECT_VERSION}\n")
execute_process(COMMAND_ERROR_IS_FATAL ANY WORKING_DIRECTORY ${home}
  COMMAND ${CMAKE_COMMAND} -E tar cf python/lib/py4j-placeholder.zip --format=zip RELEASE)
install(DIRECTORY ${home}/ cmake/spark-home/ DESTINATION vonk/_spark_home USE_SOURCE_PERMISSIONS)
