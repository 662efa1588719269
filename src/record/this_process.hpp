// Records of this process.
#pragma once

#include "discovery/request.hpp"
#include "record/rules/record.hpp"

namespace gpuseat {

/// The groups of settings that shape a record.
inline const CommandSettings record_settings{
    {Group::rank, Group::env, Group::machine, Group::look, Group::deadline}};

/// This process as it is now.
Record record_process(const Scan& scan, Identity self, const std::vector<std::string>& patterns);
/// The same request with an earlier deadline, which leaves time to write the record.
Request before_writing(const Request& request);

}  // namespace gpuseat
