#include "cli/dispatch.hpp"

int main(int argc, char** argv) {
  return gpuseat::cli::run_program(argc, argv, gpuseat::cli::all_commands);
}
