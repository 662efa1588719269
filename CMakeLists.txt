cmake_minimum_required(VERSION 3.22)
project(gpuseat VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "The right GPU and cores for every rank, and the proof")

option(GPUSEAT_TESTS "Build the tests" OFF)
option(GPUSEAT_WERROR "Treat compiler warnings as errors" OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 2 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)

add_subdirectory(src)
add_subdirectory(cli)
if(GPUSEAT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
