// This module parses valid records with simdjson, several times faster than parse_record(). It is a
// separate shared library that only the audit loads, because linking simdjson into gpuseat would
// make every rank load libstdc++.
#pragma once

#include "record/rules/record.hpp"

/// Parses the JSON `text` into `*record`, and returns true on success. Returns false for invalid or
/// unusual input. The caller must then use parse_record(), which reads it or explains the error.
extern "C" __attribute__((visibility("default"))) bool gpuseat_read_record(const char* text,
                                                                           std::size_t size,
                                                                           gpuseat::Record* record);
