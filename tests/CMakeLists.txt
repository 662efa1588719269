add_subdirectory(standins)

add_executable(probe programs/probe.c)
target_compile_definitions(probe PRIVATE _GNU_SOURCE)
target_link_libraries(probe PRIVATE ${CMAKE_DL_LIBS})

find_package(GTest REQUIRED)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
gpuseat_target(unit_tests)
target_link_libraries(unit_tests PRIVATE gpuseat_helper GTest::gtest_main)
add_test(NAME unit COMMAND unit_tests)
