gpuseat_layer(gpuseat_commands STATIC .)
target_link_libraries(gpuseat_commands PUBLIC gpuseat_helper)

add_executable(gpuseat_cli main.cpp)
add_executable(gpuseat::cli ALIAS gpuseat_cli)
gpuseat_target(gpuseat_cli)
set_target_properties(gpuseat_cli PROPERTIES OUTPUT_NAME gpuseat EXPORT_NAME cli)
target_link_libraries(gpuseat_cli PRIVATE gpuseat_commands)
# Where hwloc comes from conda or a module, the program must find it even if that is not loaded.
set_target_properties(gpuseat_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# Loading libstdc++ would be a third of the time that every rank spends in gpuseat.
include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" GPUSEAT_STATIC_RUNTIME)
if(GPUSEAT_STATIC_RUNTIME)
  target_link_options(gpuseat_cli PRIVATE "$<$<NOT:$<CONFIG:Debug>>:-static-libstdc++;-static-libgcc>")
endif()

if(GPUSEAT_ALLREDUCE)
  find_package(MPI COMPONENTS C)
endif()
if(GPUSEAT_ALLREDUCE AND MPI_C_FOUND)
  find_package(Threads REQUIRED)
  add_executable(gpuseat-allreduce allreduce/main.cpp)
  gpuseat_target(gpuseat-allreduce)
  set_target_properties(gpuseat-allreduce PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  target_compile_definitions(gpuseat-allreduce PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(gpuseat-allreduce PRIVATE gpuseat_commands MPI::MPI_C Threads::Threads)
endif()
