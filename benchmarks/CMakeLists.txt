add_executable(planning planning.cpp)
gpuseat_target(planning)
target_link_libraries(planning PRIVATE gpuseat_pure)

add_executable(hwloc_load hwloc_load.cpp)
gpuseat_target(hwloc_load)
target_link_libraries(hwloc_load PRIVATE PkgConfig::HWLOC)

add_library(made_up_kernel MODULE any_cpu.c ../tests/standins/resource_manager.c)
target_compile_definitions(made_up_kernel PRIVATE _GNU_SOURCE)
target_link_libraries(made_up_kernel PRIVATE ${CMAKE_DL_LIBS})
