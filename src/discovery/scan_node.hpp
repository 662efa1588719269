// The stages in their order: read the kernel's files, enrich that from the management library if
// need be, predict each runtime's view, and confirm it with the runtime if it is in doubt.
#pragma once

#include "discovery/request.hpp"
#include "model/scan.hpp"

namespace gpuseat {

/// What the survey is for. Nothing else is read.
enum class Purpose {
  count,
  exported_seat,  ///< for a rank whose mask will be rewritten
  selected_seat,  ///< for a rank that selects an ordinal, and so can have only GPUs that it sees
  record,
  diagnosis,
  examination,  ///< a diagnosis, with the links between the GPUs too
};

/// If it finds no usable GPU, the survey has the evidence to say why, whatever the purpose.
Scan scan_node(const Request& request, Purpose purpose);
/// Adds serials and the like to a survey for a seat, and predicts anew from what that reveals.
void add_details(Scan& scan, const Request& request);
/// Adds each card's health to a survey that has its details.
void add_health(Scan& scan, const Request& request);

/// As for Purpose::selected_seat. Predicting anew undoes it.
void limit_grant_to_visible(View& view);
/// Adds the GPUs that have no driver, and the container or scheduler.
void add_evidence(Scan& scan, const Request& request);

}  // namespace gpuseat
