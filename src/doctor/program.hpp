// Finds out how a program was built, for doctor.
#pragma once

#include "discovery/request.hpp"
#include "model/build.hpp"

namespace gpuseat {

/// An executable, a library, a Python interpreter or one of its scripts. Throws if there is none of
/// that name.
Program read_program(const std::string& name, const Request& request);

/// The active virtual or conda environment, of which nothing is run.
std::optional<Program> read_active_environment(const Request& request);

/// The helper's half.
void serve_program(const std::vector<std::string>& task, const Send& send);

}  // namespace gpuseat
