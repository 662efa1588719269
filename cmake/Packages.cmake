# These rules make the .deb, the RPM and the tarball. The Slurm plugin and gpuseat-allreduce have their
# own packages, so that the main package depends on no Slurm release and no MPI.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gpuseat project")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_FILE_NAME gpuseat-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME gpuseat)
set(CPACK_DEBIAN_ALLREDUCE_PACKAGE_DEPENDS gpuseat)
set(CPACK_DEBIAN_SLURM_PACKAGE_DEPENDS gpuseat)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
endif()

set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_MAIN_COMPONENT Unspecified)
set(CPACK_RPM_PACKAGE_GROUP Applications/System)
set(CPACK_RPM_PACKAGE_LICENSE Apache-2.0)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RPM_PACKAGE_DESCRIPTION ${PROJECT_DESCRIPTION})
set(CPACK_RPM_ALLREDUCE_PACKAGE_REQUIRES gpuseat)
set(CPACK_RPM_SLURM_PACKAGE_REQUIRES gpuseat)
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib64/cmake /usr/lib64/pkgconfig /usr/share/man
  /usr/share/man/man1 /usr/share/bash-completion /usr/share/bash-completion/completions)
# The bundled libraries are gpuseat's alone, and must not stand in for the system's. And a node
# needs no pkg-config, which rpmbuild would ask for on seeing gpuseat.pc.
set(CPACK_RPM_SPEC_MORE_DEFINE "%global __provides_exclude_from /gpuseat/
%global __requires_exclude pkg-config")

# hwloc and expat are loaded by name, so no tool can find that they are needed.
if(GPUSEAT_BUNDLE)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28), libgcc-s1 | libgcc1")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libhwloc15, libexpat1")
  set(CPACK_RPM_PACKAGE_REQUIRES "hwloc-libs >= 2.1, expat")
endif()
include(CPack)
