# What a wheel holds besides the other products: licences, and with VONK_BUNDLE the libraries that
# are loaded at first use.
if(NOT SKBUILD)
  return()
endif()
install(FILES ui/vendor/LICENSES.txt DESTINATION ${SKBUILD_METADATA_DIR}/licenses/ui)
if(NOT VONK_BUNDLE)
  return()
endif()
install(DIRECTORY ${VONK_BUNDLE}/lib/ DESTINATION ${vonk_lib_dir}/bundled)
install(DIRECTORY ${VONK_BUNDLE}/licenses/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled)

target_compile_definitions(vonk_engine PUBLIC VK_BUNDLED)
set_target_properties(vonk_library PROPERTIES INSTALL_RPATH $ORIGIN/bundled)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib/bundled)
