// gpuseat check: a helper for each GPU loads it, verifies its work and reads its health.
#pragma once

#include "discovery/request.hpp"
#include "record/rules/record.hpp"

namespace gpuseat {

struct CheckJob {
  std::vector<Device> gpus;
  std::chrono::milliseconds load;          ///< how long the arithmetic lasts
  std::chrono::milliseconds step_timeout;  ///< for one step
};

/// Takes how much of the load is done, from 0 to 1.
using CheckProgress = std::function<void(double)>;

/// The record's GPUs, after adding those of `more`: a seat has only one MIG slice, and a default
/// may limit it too.
std::vector<Device> choose_gpus_to_check(const Scan& scan, const std::vector<Device>& more,
                                         Record& record);
/// Adds what no one GPU's test shows: cards that are lost or missing, and links that are down.
void review_node(Scan scan, const Request& request, Record& record);

/// Adds figures, health and findings to the record. `survey` has the seat's variables.
void run_check(const CheckJob& job, const Scan& scan, const Request& request,
               const CheckProgress& progress, Record& record);

/// The helper's side. The task is the GPU, the sysroot, the name of the node's turn at copying, and
/// the load and the patience in milliseconds. With no load, it only reads the GPU's health.
void serve_check(const std::vector<std::string>& task, const Send& send);

}  // namespace gpuseat
