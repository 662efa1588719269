add_executable(planning planning.cpp)
gpuseat_target(planning)
target_link_libraries(planning PRIVATE gpuseat_pure)

add_executable(hwloc_load hwloc_load.cpp)
gpuseat_target(hwloc_load)
target_link_libraries(hwloc_load PRIVATE PkgConfig::HWLOC)
