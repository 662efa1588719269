# Decisions: no getenv, open, dlopen or hwloc. A test holds it to that.
gpuseat_layer(gpuseat_pure model visibility launcher placement diagnosis record audit output)
# The audit's page, as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS output/page.html)
file(READ output/page.html page)
file(CONFIGURE OUTPUT generated/page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
target_include_directories(gpuseat_pure PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(gpuseat_pure PUBLIC fmt::fmt nlohmann_json::nlohmann_json)

# Reading the node, and acting on it.
gpuseat_layer(gpuseat_system host vendor node)
target_link_libraries(gpuseat_system PUBLIC gpuseat_pure ${CMAKE_DL_LIBS})

# What runs in a helper process. Only the program links it, so applications never load hwloc.
gpuseat_layer(gpuseat_helper helper)
target_link_libraries(gpuseat_helper PUBLIC gpuseat_system PkgConfig::HWLOC)
