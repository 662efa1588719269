// Reads sound records several times faster than parse_record(). It is a module that only the audit
// loads: linked in, simdjson would make every rank load libstdc++.
#pragma once

#include "record/rules/record.hpp"

/// False for anything unusual, which parse_record() then reads or explains.
extern "C" __attribute__((visibility("default"))) bool gpuseat_read_record(const char* text,
                                                                           std::size_t size,
                                                                           gpuseat::Record* record);
