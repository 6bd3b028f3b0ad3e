# Where the products are installed. With VONK_PYTHON the prefix is site-packages, and the package
# holds a prefix of its own: vonk/bin, vonk/lib and vonk/include.
if(VONK_PYTHON)
  set(vonk_bin_dir vonk/bin)
  set(vonk_lib_dir vonk/lib)
  set(vonk_include_dir vonk/include)
  set(vonk_share_dir vonk/share)
else()
  set(vonk_bin_dir bin)
  set(vonk_lib_dir lib)
  set(vonk_include_dir include)
  set(vonk_share_dir share/vonk)
endif()

# Builds all that is installed, and no tests. Each product adds itself.
add_custom_target(products)
