// This example divides each node's GPUs among the ranks of a UPC++ local team. The team numbers the
// ranks, so this also works where no launcher's variables do, as under GASNet's smp conduit.
//
//   upcxx -std=c++17 local_team.cpp $(pkg-config --cflags --libs gpuseat) -o local_team
//   upcxx-run -n 4 ./local_team
#include <iostream>
#include <sstream>
#include <upcxx/upcxx.hpp>

#include <gpuseat/gpuseat.hpp>

int main() {
  upcxx::init();
  const upcxx::team& team = upcxx::local_team();
  int status = 0;
  // Each rank prints its line in one piece, so that the ranks' lines do not mix.
  std::ostringstream line;
  line << "rank " << upcxx::rank_me();
  try {
    const gpuseat::Seat seat = gpuseat::take_seat(team.rank_me(), team.rank_n());
    // Pass seat.device to upcxx::cuda_device, and give the rank's device segment at most this size.
    const gpuseat::Gpu& gpu = seat.gpus.front();
    const auto share = gpu.memory_bytes.value_or(0) / seat.ranks_on_gpu.value_or(team.rank_n());
    line << " selects device " << seat.device << ", and may use " << (share >> 20U) << " MiB\n";
    std::cout << line.str() << std::flush;
  } catch (const gpuseat::Error& error) {
    line << ": " << error.what() << '\n';
    std::cerr << line.str();
    status = 1;
  }
  upcxx::finalize();
  return status;
}
