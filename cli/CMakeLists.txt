# Everything but main(), so that other programs can take the same flags.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(gpuseat_commands STATIC ${sources})
gpuseat_target(gpuseat_commands)
target_link_libraries(gpuseat_commands PUBLIC gpuseat_helper PRIVATE CLI11::CLI11)

add_executable(gpuseat_cli main.cpp)
gpuseat_target(gpuseat_cli)
set_target_properties(gpuseat_cli PROPERTIES OUTPUT_NAME gpuseat)
target_compile_definitions(gpuseat_cli PRIVATE GPUSEAT_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpuseat_cli PRIVATE gpuseat_commands)
