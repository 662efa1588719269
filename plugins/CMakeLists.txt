file(RELATIVE_PATH bin_from_plugin ${CMAKE_INSTALL_FULL_LIBDIR}/gpuseat ${CMAKE_INSTALL_FULL_BINDIR})
set(plugin_folder ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/gpuseat)

function(gpuseat_plugin name)
  gpuseat_target(${name})
  target_compile_definitions(${name} PRIVATE GPUSEAT_BIN_FROM_PLUGIN="${bin_from_plugin}")
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY ${plugin_folder} RUNTIME_OUTPUT_DIRECTORY ${plugin_folder})
  # A plugin links libstdc++ statically, because the launcher or the job may not find the C++
  # library of the compiler that built the plugin.
  if(GPUSEAT_STATIC_RUNTIME)
    target_link_options(${name} PRIVATE
      "$<$<NOT:$<CONFIG:Debug>>:-static-libstdc++;LINKER:--exclude-libs,ALL>")
  endif()
endfunction()

configure_file(gpuseat.lua ${plugin_folder}/gpuseat.lua COPYONLY)
add_executable(flux-task flux_task.cpp)
gpuseat_plugin(flux-task)
add_library(flux_wrap MODULE flux_wrap.cpp)
gpuseat_plugin(flux_wrap)
# Flux's job shell can't load a sanitizer's runtime. If a release of Flux lacks a function that the
# module calls, -z now makes the module fail to load, where a late call would end the job shell.
target_compile_options(flux_wrap PRIVATE -fno-sanitize=all)
target_link_options(flux_wrap PRIVATE -fno-sanitize=all LINKER:-z,now)

# Slurm loads a plugin only if it was built with the spank.h of the same Slurm release.
if(GPUSEAT_SLURM)
  find_path(GPUSEAT_SLURM_INCLUDE slurm/spank.h)
endif()
if(GPUSEAT_SLURM AND GPUSEAT_SLURM_INCLUDE)
  add_library(spank_gpuseat MODULE spank_gpuseat.cpp)
  gpuseat_plugin(spank_gpuseat)
  target_include_directories(spank_gpuseat SYSTEM PRIVATE ${GPUSEAT_SLURM_INCLUDE})
endif()
