// The library's calls that only look.
#include <algorithm>

#include <gpuseat/gpuseat.hpp>

#include "api/caller.hpp"
#include "diagnosis/count.hpp"
#include "diagnosis/diagnosis.hpp"
#include "model/native_errors.hpp"
#include "model/pci.hpp"
#include "node/requests.hpp"

namespace gpuseat {
namespace {

template <typename Test>
std::optional<Gpu> first_match(const std::vector<Gpu>& gpus, Test test) {
  auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) { return gpu.ordinal && test(gpu); });
  if (found == gpus.end()) found = std::ranges::find_if(gpus, test);
  return found != gpus.end() ? std::optional(*found) : std::nullopt;
}

std::string bare_uuid(std::string_view uuid) {
  std::string text = lower(trim(uuid));
  if (text.starts_with("gpu-") || text.starts_with("mig-")) text.erase(0, 4);
  std::erase(text, '-');
  return text;
}

}  // namespace

std::vector<Gpu> Discovery::visible() const {
  std::vector<Gpu> shown = gpus;
  std::erase_if(shown, [this](const Gpu& gpu) { return gpu.vendor != vendor || !gpu.ordinal; });
  std::ranges::sort(shown, {}, &Gpu::ordinal);
  return shown;
}

std::optional<Gpu> Discovery::by_ordinal(int ordinal) const {
  return first_match(
      gpus, [&](const Gpu& gpu) { return gpu.vendor == vendor && gpu.ordinal == ordinal; });
}

std::optional<Gpu> Discovery::by_index(int smi_index) const {
  return first_match(
      gpus, [&](const Gpu& gpu) { return gpu.vendor == vendor && gpu.index == smi_index; });
}

std::optional<Gpu> Discovery::by_uuid(std::string_view uuid) const {
  return first_match(gpus, [&](const Gpu& gpu) {
    return !gpu.uuid.empty() && bare_uuid(gpu.uuid) == bare_uuid(uuid);
  });
}

std::optional<Gpu> Discovery::by_pci(std::string_view address) const {
  return first_match(gpus, [&](const Gpu& gpu) {
    return !gpu.pci.empty() && gpu.pci == normal_pci_address(address);
  });
}

Discovery discover(const Options& options) {
  const Survey survey = take_survey(this_caller(), options, Scope::everything());
  Discovery discovery{{}, survey.vendor, diagnose(survey).findings};
  for (const View& view : survey.views)
    discovery.gpus.insert(discovery.gpus.end(), view.gpus.begin(), view.gpus.end());
  return discovery;
}

DeviceCount device_count(const Options& options) {
  const Count count = count_usable(take_survey(this_caller(), options, {}), false);
  const Tally& tally = count.tally;
  if (tally.status == Status::broken) throw Error(count.findings.front());
  return {static_cast<int>(tally.count), tally.status, tally.source, tally.certain,
          tally.count == 0 ? std::optional(count.findings.front()) : std::nullopt};
}

int require_gpus(int wanted, int runtime_version, const Options& options) {
  runtime_version = api_version_of(runtime_version);
  if (runtime_version != 0 && runtime_version < 1000) {
    throw Error("bad-usage", fmt::format("{} is not a runtime version.", runtime_version),
                "Pass CUDART_VERSION, such as 13000, or HIP_VERSION.");
  }
  Options asking = options;
  asking.ask = Ask::always;
  const Survey survey = take_survey(this_caller(), asking, {});
  Count count = count_usable(survey, false);
  require(count, survey, wanted,
          runtime_version > 0 ? std::optional(runtime_version) : std::nullopt);

  const auto error = std::ranges::find(count.findings, Severity::error, &Finding::severity);
  if (error != count.findings.end()) throw Error(*error);
  return static_cast<int>(count.tally.count);
}

void check_order(const Options& options) {
  const Survey survey = take_survey(this_caller(), options, {.unmasked = true});
  if (survey.view().status == Status::broken) throw Error(first_cause(survey));
  if (const auto mismatch = order_mismatch(survey, survey.vendor)) throw Error(*mismatch);
  if (survey.view().doubt != Doubt::mixed_models || survey.view().answer) return;
  throw Error("prediction-uncertain",
              "CUDA's order among GPUs of different models is known only by asking it.",
              "export CUDA_DEVICE_ORDER=PCI_BUS_ID");
}

Finding explain_error(Runtime runtime, int code) {
  return explain_native(runtime, static_cast<unsigned>(code));
}

Plan plan(int ranks, const PlanOptions& options) {
  return plan_node(this_caller(), options, ranks).plan;
}

}  // namespace gpuseat
