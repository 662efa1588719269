// Questions to a Python interpreter. For a helper process, since it may hang.
#pragma once

#include "model/build.hpp"
#include "os/protocol.hpp"

namespace gpuseat {

/// Sends a "build" for each framework that it has, and a "finding" for whatever goes wrong.
void serve_interpreter(const std::string& path, const Send& send);

/// Imports one framework, and sends what it says of itself as "imported".
void serve_import(const std::string& path, const std::string& framework, const Send& send);

/// Adds what was "imported" to what the files said.
void receive_import(const Message& imported, Build& build);

}  // namespace gpuseat
