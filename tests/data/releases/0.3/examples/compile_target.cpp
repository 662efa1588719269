// This example prints the compile target, such as sm_90 or gfx90a, of the GPU that a program will
// get as device ORDINAL. On a node with different cards, that need not be nvidia-smi's GPU of the
// same number, because CUDA applies its mask and by default puts the fastest card first.
//
//   target=$(./compile_target 0) && nvcc -arch="$target" app.cu
#include <iostream>
#include <sstream>

#include <gpuseat/gpuseat.hpp>

int main(int argc, char** argv) try {
  int ordinal = 0;
  std::istringstream argument(argc == 2 ? argv[1] : "");
  if (!(argument >> ordinal) || !argument.eof() || ordinal < 0) {
    std::cerr << "Usage: compile_target ORDINAL, where ORDINAL counts the devices from 0\n";
    return 2;
  }
  const int count = gpuseat::require_gpus(1);
  const auto gpu = gpuseat::discover().by_ordinal(ordinal);
  if (!gpu) throw std::runtime_error("The highest ordinal is " + std::to_string(count - 1) + ".");
  if (gpu->architecture.empty())
    throw std::runtime_error("The driver gives no compile target for the GPU at " + gpu->pci + ".");
  std::cout << gpu->architecture << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
