// This example copies a buffer from the first visible GPU to the second, and verifies the copy.
#include <iostream>
#include <numeric>
#include <vector>

#include <gpuseat/gpuseat.hpp>

#include "check.hpp"

int main() try {
  gpuseat::require_gpus(2, CUDART_VERSION);
  const auto gpus = gpuseat::discover().visible();
  std::vector<int> sent(1 << 24);
  std::vector<int> received(sent.size());
  std::iota(sent.begin(), sent.end(), 1);
  const size_t bytes = sent.size() * sizeof(int);

  int* source = nullptr;
  int* target = nullptr;
  int direct = 0;
  check(cudaSetDevice(1));
  check(cudaMalloc(&target, bytes));
  check(cudaSetDevice(0));
  check(cudaMalloc(&source, bytes));
  check(cudaDeviceCanAccessPeer(&direct, 0, 1));
  if (direct != 0) check(cudaDeviceEnablePeerAccess(1, 0));

  check(cudaMemcpy(source, sent.data(), bytes, cudaMemcpyHostToDevice));
  check(cudaMemcpyPeer(target, 1, source, 0, bytes));
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(received.data(), target, bytes, cudaMemcpyDeviceToHost));
  if (received != sent) throw std::runtime_error("The copy is wrong.");
  std::cout << "ok: " << gpus[0].pci << " to " << gpus[1].pci
            << (direct != 0 ? ", direct\n" : ", through the host\n");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
