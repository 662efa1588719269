// These functions query a Python interpreter about its GPU frameworks. Those named serve_* run only
// in a helper process, because the interpreter may hang.
#pragma once

#include "model/build.hpp"
#include "os/protocol.hpp"

namespace gpuseat {

/// Sends the parent process a "build" message for each GPU framework that the Python interpreter
/// `path` has, and a "finding" message for each problem with the interpreter.
void serve_interpreter(const std::string& path, const Send& send);

/// Imports `framework` in the Python interpreter `path`. Sends the parent process an "imported"
/// message with the framework's version, GPU count and loaded libraries, or with its error.
void serve_import(const std::string& path, const std::string& framework, const Send& send);

/// Completes `build`, which was read from a framework's files, with the facts in the `imported`
/// message that serve_import() sent.
void receive_import(const Message& imported, Build& build);

}  // namespace gpuseat
