# These rules make a build to hand out, which needs no system library but glibc and libgcc.
set(private_folder ${CMAKE_INSTALL_LIBDIR}/gpuseat)
foreach(name libhwloc.so.15 libexpat.so.1)
  file(REAL_PATH ${GPUSEAT_BUNDLE}/lib/${name} library)
  configure_file(${library} ${private_folder}/${name} COPYONLY)
  list(APPEND bundled ${PROJECT_BINARY_DIR}/${private_folder}/${name})
endforeach()

if(SKBUILD)
  # For each of the wheel's two copies of the program.
  install(PROGRAMS ${bundled} DESTINATION gpuseat/${private_folder})
  install(PROGRAMS ${bundled} DESTINATION ${SKBUILD_DATA_DIR}/${private_folder})
  install(DIRECTORY ${GPUSEAT_BUNDLE}/licenses DESTINATION ${SKBUILD_METADATA_DIR})
else()
  install(PROGRAMS ${bundled} DESTINATION ${private_folder})
  install(DIRECTORY ${GPUSEAT_BUNDLE}/licenses DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/gpuseat)
endif()

foreach(target gpuseat gpuseat_cli gpuseat_reader _core)
  if(TARGET ${target})
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)
  endif()
endforeach()
