# Stand-ins for the vendors' libraries, under the real ones' names, in the build's standins/ folder.
add_custom_target(standins)
function(standin name)
  add_library(standin_${name} SHARED ${ARGN})
  add_dependencies(standins standin_${name})
  target_compile_features(standin_${name} PRIVATE cxx_std_20)
  set_target_properties(standin_${name} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standins)
endfunction()

file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp)
standin(cuda ${cuda_sources})
standin(nvidia-ml nvml/nvml.cpp)
set_target_properties(standin_cuda standin_nvidia-ml PROPERTIES SOVERSION 1)
standin(cgroup cgroup.cpp)
standin(resource_manager resource_manager.c)
standin(nccl nccl.cpp)
set_target_properties(standin_nccl PROPERTIES SOVERSION 2)
standin(rccl nccl.cpp)
set_target_properties(standin_rccl PROPERTIES SOVERSION 1)
standin(amdhip64 hip.cpp)
set_target_properties(standin_amdhip64 PROPERTIES SOVERSION 7)

# Tests that need one of the next two skip where it was not built.
find_path(DRM_INCLUDE libdrm/amdgpu.h)
if(DRM_INCLUDE)
  standin(kfd kfd.c)
  # linux/kfd_ioctl.h includes <drm/drm.h>, which distributions install as libdrm/drm.h.
  file(CREATE_LINK ${DRM_INCLUDE}/libdrm ${CMAKE_CURRENT_BINARY_DIR}/drm SYMBOLIC)
  target_include_directories(standin_kfd SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${DRM_INCLUDE}/libdrm)
endif()

find_path(LEVEL_ZERO_INCLUDE level_zero/ze_ddi.h)
find_library(LEVEL_ZERO_LOADER ze_loader)
if(LEVEL_ZERO_INCLUDE AND LEVEL_ZERO_LOADER)
  # The loader drops a driver that lacks any of its tables.
  file(STRINGS ${LEVEL_ZERO_LOADER} tables REGEX "^ze[st]?Get[A-Za-z]*ProcAddrTable$")
  list(REMOVE_DUPLICATES tables)
  list(TRANSFORM tables REPLACE "(.+)" "__attribute__((weak)) int \\1(void) { return 0@end@ }")
  list(JOIN tables "\n" tables)
  set(end ";")
  file(CONFIGURE OUTPUT empty_tables.c CONTENT "${tables}\n" @ONLY)
  standin(level_zero level_zero.cpp ${CMAKE_CURRENT_BINARY_DIR}/empty_tables.c)
endif()
