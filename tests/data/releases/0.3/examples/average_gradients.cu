// This example runs one MPI rank on each GPU. Each rank computes a gradient, and every rank
// receives the average.
#include <cmath>
#include <iostream>
#include <vector>

#include <gpuseat/mpi.hpp>

#include "check.hpp"

__global__ void compute_gradient(float* gradient, int rank) {
  gradient[threadIdx.x] = static_cast<float>(threadIdx.x + rank);
}

void average(const gpuseat::Seat& seat, int rank, int size) {
  constexpr int n = 1024;
  float* on_gpu = nullptr;
  std::vector<float> gradient(n);
  check(cudaSetDevice(seat.device));
  check(cudaMalloc(&on_gpu, n * sizeof(float)));
  compute_gradient<<<1, n>>>(on_gpu, rank);
  // Copy the gradient to the host first, so that the MPI library need not be CUDA-aware.
  check(cudaMemcpy(gradient.data(), on_gpu, n * sizeof(float), cudaMemcpyDeviceToHost));
  MPI_Allreduce(MPI_IN_PLACE, gradient.data(), n, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < n; ++i) {
    if (std::abs(gradient[i] / size - (i + (size - 1) / 2.0)) > 1e-2)
      throw std::runtime_error("The average is wrong.");
  }
  std::cout << "ok: rank " + std::to_string(rank) + " on serial " + seat.gpus[0].serial + "\n";
}

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  int status = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  try {
    gpuseat::SeatOptions options;
    options.share = false;
    options.bind = gpuseat::Bind::cpu;
    average(gpuseat::take_seat(MPI_COMM_WORLD, options), rank, size);
  } catch (const gpuseat::Error& error) {
    // take_seat() throws the same error on every rank, so only rank 0 prints it.
    if (rank == 0) std::cerr << error.what() << '\n';
    status = 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return status;
}
