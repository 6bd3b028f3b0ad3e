# The web UI: the files of ui/, with the libraries and licences in ui/vendor, become part of the engine.
set(rows "")
set(embedded "")
macro(vonk_embed address file)
  list(LENGTH embedded number)
  string(APPEND rows "VK_PAGE(${number}, \"${address}\", \"${file}\")\n")
  list(APPEND embedded ${file})
endmacro()

file(GLOB_RECURSE pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/ui
  ui/*.html ui/*.css ui/*.js ui/*.svg ui/*.txt)
foreach(page IN LISTS pages)
  vonk_embed(${page} ${PROJECT_SOURCE_DIR}/ui/${page})
endforeach()

file(CONFIGURE OUTPUT generated/pages.def CONTENT "${rows}")
# The assembler reads the files, which neither a compiler cache nor link-time optimisation can see.
# The compiler is therefore run directly.
set(pages_object ${PROJECT_BINARY_DIR}/generated/pages.o)
add_custom_command(OUTPUT ${pages_object}
  COMMAND ${CMAKE_C_COMPILER} -fPIC -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_BINARY_DIR}/generated
          -c ${PROJECT_SOURCE_DIR}/ui/embed.c -o ${pages_object}
  DEPENDS ui/embed.c src/status/api/pages.h ${PROJECT_BINARY_DIR}/generated/pages.def ${embedded}
  COMMENT "Embedding the web UI" VERBATIM)
target_sources(vonk_engine PRIVATE ${pages_object})
