# The web UI: the files of ui/ and two JavaScript libraries become part of the engine. Without a
# library the pages still work, and say which package would bring their charts or graphs.
find_file(VONK_CHART_JS NAMES chart.min.js chart.umd.min.js
  PATHS /usr/share/javascript/chart.js DOC "Chart.js 3 or later, as one script" NO_DEFAULT_PATH)
find_file(VONK_DAGRE_JS NAMES dagre.min.js
  PATHS /usr/lib/python3/dist-packages/xstatic/pkg/dagre/data /usr/share/javascript/dagre
  DOC "dagre, as one script" NO_DEFAULT_PATH)

set(rows "")
set(embedded "")
macro(vonk_embed address file)
  list(LENGTH embedded number)
  string(APPEND rows "VK_PAGE(${number}, \"${address}\", \"${file}\")\n")
  list(APPEND embedded ${file})
endmacro()

file(GLOB_RECURSE pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/ui
  ui/*.html ui/*.css ui/*.js ui/*.svg)
foreach(page IN LISTS pages)
  vonk_embed(${page} ${PROJECT_SOURCE_DIR}/ui/${page})
endforeach()
if(VONK_CHART_JS)
  vonk_embed(vendor/chart.js ${VONK_CHART_JS})
else()
  message(WARNING "The web UI will have no charts: install libjs-chart.js or set VONK_CHART_JS.")
endif()
if(VONK_DAGRE_JS)
  vonk_embed(vendor/dagre.js ${VONK_DAGRE_JS})
else()
  message(WARNING
    "The web UI will have no stage graphs: install python3-xstatic-dagre or set VONK_DAGRE_JS.")
endif()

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
