// This example chooses a GPU for each rank under any launcher, in place of "rank % count".
#include <iostream>

#include <gpuseat/gpuseat.hpp>

int main() try {
  const gpuseat::Seat seat = gpuseat::take_seat();
  std::cout << "local rank " << seat.local_rank << " selects device " << seat.device << " of "
            << gpuseat::device_count() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
