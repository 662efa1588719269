# These rules make an installation that can be moved as a whole.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gpuseat)

install(TARGETS ${gpuseat_exported} ${gpuseat_program} EXPORT gpuseat)
install(TARGETS gpuseat_archive)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT gpuseat NAMESPACE gpuseat:: FILE gpuseat-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(gpuseat-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/gpuseat-config-version.cmake DESTINATION ${package_folder})
if(TARGET gpuseat_reader)
  install(TARGETS gpuseat_reader DESTINATION ${CMAKE_INSTALL_LIBDIR}/gpuseat)
endif()
if(TARGET spank_gpuseat)
  install(TARGETS spank_gpuseat DESTINATION ${CMAKE_INSTALL_LIBDIR}/gpuseat COMPONENT slurm)
endif()
if(TARGET gpuseat-allreduce)
  install(TARGETS gpuseat-allreduce COMPONENT allreduce)
endif()

file(RELATIVE_PATH include_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN cxx_runtime " -l" cxx_runtime_flags)
list(JOIN c_libraries " -l" c_library_flags)
configure_file(cmake/gpuseat.pc.in gpuseat.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gpuseat.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
if(GPUSEAT_LIBRARY_ONLY)
  install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/gpuseat)
  return()
endif()

install(DIRECTORY schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuseat)
install(FILES plugins/spank_gpuseat.cpp plugins/task_seat.hpp DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuseat)
install(TARGETS flux-task flux_wrap DESTINATION ${CMAKE_INSTALL_LIBDIR}/gpuseat)
install(FILES plugins/gpuseat.lua DESTINATION ${CMAKE_INSTALL_LIBDIR}/gpuseat)
configure_file(cmake/modulefile.in modulefile @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/modulefile RENAME ${PROJECT_VERSION}
  DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuseat/modulefiles/gpuseat)
# The manual is installed with all the files that it links to.
install(DIRECTORY docs examples include schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/gpuseat)
install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/gpuseat)

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(OUTPUT gpuseat.1 gpuseat.bash DEPENDS gpuseat_cli
    COMMAND gpuseat_cli --manual > gpuseat.1
    COMMAND gpuseat_cli --completion > gpuseat.bash)
  add_custom_target(gpuseat_manual ALL DEPENDS gpuseat.1 gpuseat.bash)
  install(FILES ${PROJECT_BINARY_DIR}/gpuseat.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${PROJECT_BINARY_DIR}/gpuseat.bash RENAME gpuseat
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()
