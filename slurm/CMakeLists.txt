# Slurm loads a plugin only if it was built with the spank.h of the same Slurm release.
add_library(spank_gpuseat MODULE spank_gpuseat.cpp)
gpuseat_target(spank_gpuseat)
file(RELATIVE_PATH bin_from_plugin ${CMAKE_INSTALL_FULL_LIBDIR}/gpuseat ${CMAKE_INSTALL_FULL_BINDIR})
target_compile_definitions(spank_gpuseat PRIVATE GPUSEAT_BIN_FROM_PLUGIN="${bin_from_plugin}")
target_include_directories(spank_gpuseat SYSTEM PRIVATE ${GPUSEAT_SLURM_INCLUDE})
set_target_properties(spank_gpuseat PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/gpuseat)
# The plugin links libstdc++ statically, because Slurm's daemon may not find the C++ library of the
# compiler that built the plugin.
if(GPUSEAT_STATIC_RUNTIME)
  target_link_options(spank_gpuseat PRIVATE
    "$<$<NOT:$<CONFIG:Debug>>:-static-libstdc++;LINKER:--exclude-libs,ALL>")
endif()
