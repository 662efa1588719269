# The settings that all of gpuseat's own targets share. The build tree is laid out as an install is.
function(gpuseat_target target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE
    ${gpuseat_SOURCE_DIR}/include ${gpuseat_SOURCE_DIR}/src ${gpuseat_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -ffunction-sections -fdata-sections
    $<$<BOOL:${GPUSEAT_WERROR}>:-Werror>)
  target_link_options(${target} PRIVATE LINKER:--gc-sections,--as-needed)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON
    RUNTIME_OUTPUT_DIRECTORY ${gpuseat_BINARY_DIR}/bin
    LIBRARY_OUTPUT_DIRECTORY ${gpuseat_BINARY_DIR}/lib)
endfunction()

# A static library of every source file in some folders of src/.
function(gpuseat_layer target)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${target} STATIC ${sources})
  gpuseat_target(${target})
endfunction()
