# vonk-yarn.jar, which --master yarn needs. It is built only where a JDK and Hadoop's jars are.
set(VONK_HADOOP_CLASSPATH "" CACHE STRING "Hadoop's jars; by default what `hadoop classpath` prints")
set(hadoop_jars "${VONK_HADOOP_CLASSPATH}")
find_program(VONK_HADOOP hadoop HINTS ENV HADOOP_HOME PATH_SUFFIXES bin)
if(NOT hadoop_jars AND VONK_HADOOP)
  execute_process(COMMAND ${VONK_HADOOP} classpath
    OUTPUT_VARIABLE hadoop_jars OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT hadoop_jars)
  return()
endif()
find_package(Java 1.8 COMPONENTS Development)
if(NOT Java_FOUND)
  message(WARNING "--master yarn will not work: building vonk-yarn.jar needs a JDK.")
  return()
endif()

file(GLOB java_sources CONFIGURE_DEPENDS src/cluster/yarn/java/*.java)
set(yarn_jar ${PROJECT_BINARY_DIR}/vonk-yarn.jar)
set(yarn_classes ${PROJECT_BINARY_DIR}/generated/yarn)
if(Java_VERSION VERSION_GREATER_EQUAL 9)
  set(java_release --release 8) # Many clusters still run it.
endif()
add_custom_command(OUTPUT ${yarn_jar}
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${yarn_classes}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${yarn_classes}
  COMMAND ${Java_JAVAC_EXECUTABLE} ${java_release} -proc:none -nowarn -cp "${hadoop_jars}"
          -d ${yarn_classes} ${java_sources}
  COMMAND ${Java_JAR_EXECUTABLE} cf ${yarn_jar} -C ${yarn_classes} .
  DEPENDS ${java_sources} COMMENT "Building vonk-yarn.jar" VERBATIM)
add_custom_target(yarn_jar ALL DEPENDS ${yarn_jar})
add_dependencies(products yarn_jar)

# Each copy of the command looks in ../share/vonk.
cmake_path(SET jar_dir NORMALIZE ${vonk_bin_dir}/../share/vonk)
install(FILES ${yarn_jar} DESTINATION ${jar_dir})
if(SKBUILD)
  install(FILES ${yarn_jar} DESTINATION ${SKBUILD_DATA_DIR}/share/vonk)
elseif(VONK_PYTHON)
  install(FILES ${yarn_jar} DESTINATION ../../../share/vonk)
endif()
