// Discovers, predicts, and asks the real runtime where that is called for.
#pragma once

#include <map>

#include <gpuseat/options.hpp>

#include "model/survey.hpp"
#include "node/caller.hpp"
#include "node/discovery.hpp"

namespace gpuseat {

/// If it finds no usable GPU, the survey has the evidence to say why, whatever the scope.
Survey take_survey(const Caller& caller, const Options& options, Scope scope);
/// For a survey whose scope had no places.
void add_places(Survey& survey, const Files& files, bool nics);
/// The same node after `changes` to the variables. Predicted anew, unless no mask changes.
Survey under_variables(Survey survey,
                       const std::map<std::string, std::optional<std::string>>& changes);
/// Throws if the deadline is out of range.
Helpers helpers_for(const Caller& caller, const Options& options);

}  // namespace gpuseat
