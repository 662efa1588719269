add_subdirectory(standins)

add_executable(probe programs/probe.c)
target_compile_definitions(probe PRIVATE _GNU_SOURCE)
target_link_libraries(probe PRIVATE ${CMAKE_DL_LIBS})

find_package(GTest REQUIRED)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources} fuzz/targets.cpp)
gpuseat_target(unit_tests)
target_link_libraries(unit_tests PRIVATE gpuseat_system gpuseat GTest::gtest_main)
target_compile_definitions(unit_tests PRIVATE CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus")
add_test(NAME unit COMMAND unit_tests)

add_executable(thread_test programs/threads.cpp)
gpuseat_target(thread_test)
find_package(Threads REQUIRED)
target_link_libraries(thread_test PRIVATE gpuseat Threads::Threads)

add_executable(lease_test programs/lease.cpp)
gpuseat_target(lease_test)
target_link_libraries(lease_test PRIVATE gpuseat)

add_executable(binding_test programs/binding.cpp)
gpuseat_target(binding_test)
target_link_libraries(binding_test PRIVATE gpuseat Threads::Threads)

# The two seat programs are built as an application would build them.
add_executable(seat programs/seat.cpp)
set_target_properties(seat PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_options(seat PRIVATE -Wall -Wextra -Wpedantic -Wconversion -Werror)
target_link_libraries(seat PRIVATE gpuseat::gpuseat)

add_executable(seat_c programs/seat.c)
set_target_properties(seat_c PROPERTIES C_STANDARD 99 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_options(seat_c PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(seat_c PRIVATE gpuseat::gpuseat)

if(GPUSEAT_FUZZ)
  add_executable(fuzzer fuzz/main.cpp fuzz/targets.cpp)
  gpuseat_target(fuzzer)
  target_link_libraries(fuzzer PRIVATE gpuseat_system)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
