# This project builds the examples against an installed gpuseat. It skips an example whose compiler
# or libraries are missing:
#   cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples
cmake_minimum_required(VERSION 3.24)
project(gpuseat_examples C CXX)
if(NOT TARGET gpuseat::gpuseat)
  find_package(gpuseat REQUIRED)
endif()

function(example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE gpuseat::gpuseat ${ARGN})
endfunction()

example(seat_cpp seat.cpp)
example(seat_c seat.c)
example(compile_target compile_target.cpp)

find_package(UPCXX QUIET)
if(UPCXX_FOUND)
  example(local_team local_team.cpp UPCXX::upcxx)
endif()

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  example(seat_fortran seat.f90 gpuseat::fortran)
endif()

check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  example(split_work split_work.cu)
  example(peer_copy peer_copy.cu)
  example(startup_cuda startup.cu)
  find_package(MPI COMPONENTS C)
  if(MPI_C_FOUND)
    example(average_gradients average_gradients.cu MPI::MPI_C)
    target_compile_definitions(average_gradients PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  endif()
endif()

find_library(HIP_LIBRARY amdhip64 PATHS /opt/rocm/lib)
find_path(HIP_INCLUDE hip/hip_runtime_api.h PATHS /opt/rocm/include)
if(HIP_LIBRARY AND HIP_INCLUDE)
  # startup.cu has no GPU kernel, so any C++ compiler can build it for HIP.
  configure_file(startup.cu startup_hip.cpp COPYONLY)
  example(startup_hip ${CMAKE_CURRENT_BINARY_DIR}/startup_hip.cpp ${HIP_LIBRARY})
  target_include_directories(startup_hip SYSTEM PRIVATE ${HIP_INCLUDE})
  target_compile_definitions(startup_hip PRIVATE __HIP_PLATFORM_AMD__)
endif()
