#include "discovery/take_survey.hpp"

#include <algorithm>

#include "discovery/read_machine.hpp"
#include "discovery/rules/visibility.hpp"
#include "discovery/runtime_probe.hpp"
#include "discovery/topo_file.hpp"
#include "os/pcie.hpp"
#include "os/sysfs.hpp"
#include "vendor/backend.hpp"

namespace gpuseat {
namespace {

class Surveyor {
 public:
  Surveyor(Survey& survey, const Request& request, Purpose purpose)
      : survey_(survey), request_(request), settings_(request.settings), purpose_(purpose) {}

  void survey_node() {
    read_and_enrich();
    predict_views(survey_);
    confirm();
    if (runtime_made_device_files()) {
      read_and_enrich();
      predict_views(survey_);
    }
    if (purpose_ == Purpose::diagnosis) {
      learn_speed_order();
    } else if (survey_.view().visible.empty()) {
      add_evidence(survey_, request_);
    }
  }

 private:
  [[nodiscard]] bool wants_details() const {
    return purpose_ == Purpose::record || purpose_ == Purpose::diagnosis;
  }
  [[nodiscard]] bool is_for_seat() const {
    return purpose_ == Purpose::exported_seat || purpose_ == Purpose::selected_seat;
  }

  void read_and_enrich() {
    Machine& machine = survey_.machine = read_gpus(request_);
    const auto wanted = vendors_to_enrich(
        machine, wants_details() || (is_for_seat() && settings_.ask == Ask::always));
    if (!wanted.empty()) {
      // The runtimes start beside the management libraries, so that one's hang costs the other
      // nothing.
      predict_views(survey_);
      start_probes();
      enrich(machine, request_, wanted);
    }
    if (purpose_ == Purpose::diagnosis) add_evidence(machine, request_);
    if (purpose_ == Purpose::count) return;
    read_cpus_and_locality(machine, request_.files);
    if (purpose_ != Purpose::exported_seat || settings_.nic || settings_.needs_serials())
      machine.nics = read_nics(request_.files);
    survey_.file_faults = settings_.findings;
    append(survey_.file_faults, follow_topo_file(machine, request_));
    for (Device& gpu : machine.gpus) {
      if (wants_details()) read_link(request_.files, gpu);
    }
  }

  [[nodiscard]] bool worth_asking(const View& view) const {
    if (settings_.ask != Ask::automatic) return settings_.ask == Ask::always;
    const Helpers& helpers = request_.helpers;
    if (Clock::now() + helpers.allowance / 10 >= helpers.deadline) return false;
    // An exported seat is one slice, named by its UUID, which leaves CUDA no choice.
    if (view.doubt == Doubt::mig) return purpose_ != Purpose::exported_seat;
    return view.doubt != Doubt::none && view.doubt != Doubt::undescribed;
  }

  void start_probes() {
    for (const View& view : survey_.views) {
      auto& probe = probes_.at(index_of(view.vendor));
      const bool wanted =
          purpose_ == Purpose::diagnosis || !survey_.vendor_given || view.vendor == survey_.vendor;
      if (probe || !wanted || !worth_asking(view)) continue;
      try {
        probe.emplace(request_.helpers, view.vendor);
      } catch (const Error&) {
        // With no helper, a seat follows the prediction, whose doubt is then reported.
        if (!is_for_seat() || settings_.ask == Ask::always) throw;
      }
    }
  }

  void confirm() {
    start_probes();
    if (std::ranges::none_of(probes_, [](const auto& probe) { return probe.has_value(); })) return;
    for (View& view : survey_.views) {
      auto& probe = probes_.at(index_of(view.vendor));
      if (!probe) continue;
      Answer answer = probe->answer();
      // A rank must not lose its seat or its record because a runtime is slow.
      const bool late =
          answer.outcome == Answer::Outcome::hung && (is_for_seat() || purpose_ == Purpose::record);
      (late ? view.late_answer : view.answer) = std::move(answer);
    }
    predict_views(survey_);
  }

  /// The first cuInit after a boot may create them.
  [[nodiscard]] bool runtime_made_device_files() const {
    return std::ranges::any_of(survey_.views, [](const View& view) {
      return view.doubt == Doubt::missing_files && view.answer && !view.answer->gpus.empty();
    });
  }

  /// CUDA's order among mixed models is known only by asking, and a mask hides part of it.
  void learn_speed_order() {
    if (settings_.ask == Ask::never) return;
    Helpers unmasked = request_.helpers;
    unmasked.environment = without_masks(unmasked.environment);
    for (const Vendor vendor : vendors) {
      const auto& answer = survey_.view(vendor).answer;
      View view = predict(survey_.machine, unmasked.environment, vendor);
      if (view.doubt != Doubt::mixed_models ||
          (answer && answer->outcome != Answer::Outcome::answered))
        continue;
      adopt(view, RuntimeProbe(unmasked, vendor).answer());
      for (Device& gpu : survey_.machine.gpus) {
        const auto row = std::ranges::find(view.gpus, gpu.id, &Device::id);
        if (row != view.gpus.end()) gpu.speed_rank = row->ordinal;
      }
      predict_views(survey_);
    }
  }

  Survey& survey_;
  const Request& request_;
  const Settings& settings_;
  Purpose purpose_;
  PerVendor<std::optional<RuntimeProbe>> probes_;
};

}  // namespace

void limit_grant_to_visible(View& view) {
  std::erase_if(view.grant, [&](std::size_t row) { return !view.gpus[row].ordinal; });
  if (view.grant.empty()) view.grant = view.visible;
  if (!view.grant.empty()) view.stacked_by_scheduler = false;
}

Survey take_survey(const Request& request, Purpose purpose) {
  const Settings& settings = request.settings;
  Survey survey;
  survey.environment = request.environment();
  survey.vendor = settings.vendor.value_or(vendors.front());
  survey.vendor_given = settings.vendor.has_value();
  survey.language = settings.language;
  survey.file_faults = settings.findings;
  if (settings.machine.empty()) {
    Surveyor(survey, request, std::min(purpose, Purpose::diagnosis)).survey_node();
    for (const View& view : survey.views) {
      if (purpose == Purpose::examination && view.gpus.size() > 1)
        add_links(survey.machine, request, view.vendor);
    }
  } else if (settings.ask == Ask::always && settings.given("--ask")) {
    throw usage_error(
        "The runtime of a machine file's node can't be asked from here.",
        fmt::format("Ask on the node itself, without {}.", settings.blame("--machine")));
  } else {
    survey.machine = read_machine_file(request);
    predict_views(survey);
  }
  if (purpose == Purpose::selected_seat) limit_grant_to_visible(survey.view(survey.vendor));
  return survey;
}

void add_details(Survey& survey, const Request& request) {
  Machine& machine = survey.machine;
  if (!machine.live()) return;
  enrich(machine, request, vendors_to_enrich(machine, true));
  for (Device& gpu : machine.gpus) read_link(request.files, gpu);
  // What is learnt now must not change whose GPUs the seats are.
  const bool given = std::exchange(survey.vendor_given, true);
  predict_views(survey);
  survey.vendor_given = given;
}

void add_conditions(Survey& survey, const Request& request) {
  Machine& machine = survey.machine;
  for (View& view : survey.views) {
    const auto read = backend_of(view.vendor).read_conditions;
    if (!machine.live() || read == nullptr || view.gpus.empty()) continue;
    read(request.files, request.helpers, machine);
    for (Device& gpu : view.gpus) {
      const auto card = std::ranges::find(machine.gpus, gpu.pci, &Device::pci);
      if (card != machine.gpus.end()) gpu.condition = card->condition;
    }
  }
}

void add_evidence(Survey& survey, const Request& request) {
  if (!survey.machine.live()) return;
  add_evidence(survey.machine, request);
  predict_views(survey);
}

}  // namespace gpuseat
