# The `vonk` command.
add_executable(vonk src/cli/main.c)
target_link_libraries(vonk PRIVATE vonk_engine)
add_dependencies(products vonk)
install(TARGETS vonk DESTINATION ${vonk_bin_dir})
