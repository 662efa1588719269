// The Python frameworks that are installed, from their files alone. For a helper process.
#pragma once

#include "model/build.hpp"

namespace gpuseat {

/// `folders` is as sys.path: the first that has a package wins.
std::vector<Build> read_frameworks(const std::vector<std::string>& folders);

/// The folders of packages in a virtual or conda environment.
std::vector<std::string> package_folders(const std::string& prefix);

}  // namespace gpuseat
