#include "targets.hpp"

#include <algorithm>
#include <cstdlib>

#include "../unit/machines.hpp"
#include "audit/reports/audit_reports.hpp"
#include "base/cpu_text.hpp"
#include "discovery/rules/diagnosis.hpp"
#include "doctor/reports/comparison_text.hpp"
#include "doctor/reports/doctor_reports.hpp"
#include "doctor/reports/log_reports.hpp"
#include "doctor/rules/elf.hpp"
#include "doctor/rules/loader_log.hpp"
#include "doctor/rules/smi_comparison.hpp"
#include "launcher/flux.hpp"
#include "launcher/programs/recognise.hpp"
#include "record/rules/splitter.hpp"
#include "settings/site_file.hpp"
#include "vendor/amd/properties.hpp"
#include "vendor/nvidia/information.hpp"

namespace gpuseat::testing {
namespace {

void must(bool holds) {
  if (!holds) std::abort();
}

/// Parses `bytes` as environment variables, with one NAME=value on each line.
Environment environment_of(std::string_view bytes) {
  Environment environment;
  for (const auto line : split(bytes, '\n')) environment.add_entry(line);
  return environment;
}

Machine machine_of(Vendor vendor) {
  Machine machine = make_cpus({2, 1, 2, 1});
  for (std::size_t gpu = 0; gpu < 4; ++gpu) {
    add_gpu(machine, vendor, machine.numa_nodes[gpu / 2].cpus).parts =
        plain_tiles(vendor == Vendor::intel ? 2 : 0);
  }
  return machine;
}

/// Reads `bytes` as a shell script, as a Python script, and as every file that either names.
void read_script(std::string_view bytes) {
  const Environment environment = environment_of("SLURM_LOCALID=1");
  const ReadStart read = [&](const std::string&, FileRole) { return std::string(bytes); };
  for (const char* interpreter : {"sh", "python"}) {
    const std::vector<std::string> command{interpreter, "script"};
    const ProgramFacts facts = recognise_program(command, environment, read);
    must(facts.selection == Selection::device_zero || !facts.starts_ranks);
  }
}

void read_masks(std::string_view bytes) {
  static const std::array machines{machine_of(Vendor::nvidia), machine_of(Vendor::amd),
                                   machine_of(Vendor::intel)};
  for (const Machine& machine : machines) {
    const Scan scan = scan_of(machine, environment_of(bytes));
    must(predict_sycl(scan).count <= 8);
    const Findings findings = diagnose(scan).findings;
    must(!scan.view().visible.empty() || !findings.empty());
    must(!contains(findings_text(findings, {}), "\x1b"));
  }
}

void read_launcher(std::string_view bytes) {
  static const Machine machine = machine_of(Vendor::nvidia);
  const Scan scan = scan_of(machine, environment_of(bytes));
  Identity self{{100, machine.cpus}, {}};
  try {
    self.rank = identify_rank(scan.environment, self.process, {});
    // Skip inputs with more than 64 ranks. They are slow under the sanitizers and reach no new
    // code.
    if (scan.view().grant.empty() || self.rank.local_size.value_or(self.rank.local_rank) > 64)
      return;
    const Seat seat = seat_of(scan, self);
    must(!seat.gpus.empty() && !seat.cpus.empty() && machine.cpus.includes(seat.cpus));
    must(parse_record(record_text(make_record(scan, self, {"*"}))).local_rank == seat.local_rank);
  } catch (const Error& error) {
    must(error.code() != "bad-record" && !error.finding().fix.empty());
  }
}

/// Reads the lines of `bytes` as Flux's task map, resource set and job specification.
void read_flux_answers(std::string_view bytes) {
  const auto answers = split(bytes, '\n');
  Environment environment = environment_of(
      "FLUX_JOB_ID=f1\nFLUX_TASK_LOCAL_ID=1\nFLUX_TASK_RANK=3\nFLUX_KVS_NAMESPACE=job-1");
  std::size_t next = 0;
  const flux::NodeShare share = flux::query_share(environment, [&](const auto& /*words*/) {
    return next < answers.size() ? std::string(answers[next++]) : "";
  });
  environment.set(flux::job_variable, flux::share_text(share, environment));
  const auto parsed = flux::node_share(environment);
  must(!parsed || (parsed->tasks == share.tasks && parsed->gpus == share.gpus));
}

void read_cpus(std::string_view bytes) {
  for (const auto& cpus : {parse_cpu_list(bytes), parse_cpu_mask(bytes)})
    must(!cpus || parse_cpu_list(cpus->to_string()) == cpus);
}

void read_site_file(std::string_view bytes) {
  const SiteFile file = parse_site_file(bytes, "file", "gpu07.example.org");
  // A value that the configuration file's parser accepted must never fail a job, so
  // resolve_settings must not throw.
  resolve_settings({}, {}, file, {{Group::plan, Group::rank, Group::detection, Group::deadline}},
                   Language::command);
  must(!contains(findings_text(file.findings, {}), "\x1b"));
}

void read_kernel_text(std::string_view bytes) {
  Device gpu;
  nvidia::parse_information(bytes, gpu);
  must(gpu.minor.value_or(0) >= 0 && contains(bytes, nvidia::parse_version(bytes)));
  if (const auto node = amd::parse_properties(bytes))
    must(normal_pci_address(node->gpu.pci) == node->gpu.pci);
  must(normal_pci_address(normal_pci_address(bytes)) == normal_pci_address(bytes));
}

/// Parses `bytes` as an ELF file, and then as each vendor's section of GPU code. Decompression is
/// replaced by a plain copy.
void read_program_file(std::string_view bytes) {
  for (const auto& [name, content] : parse_elf(bytes).sections) must(contains(bytes, content));
  const Decompress copy = [](Compression, std::string_view packed, std::size_t size) {
    return std::string(packed.substr(0, size));
  };
  for (const Vendor vendor : {Vendor::nvidia, Vendor::amd}) {
    Machine machine = machine_of(vendor);
    for (Device& gpu : machine.gpus) gpu.architecture = vendor == Vendor::amd ? "gfx90a" : "sm_90";
    Scan scan = scan_of(machine, {});
    const DeviceCode code = traits_of(vendor).builds->read_code(bytes, copy);
    scan.program = {
        .name = "app",
        .builds = {
            {.path = "app", .vendor = vendor, .runtime_version = code.toolkit, .code = code}}};
    must(!contains(doctor_text(scan, diagnose(scan), {}), "\x1b"));
  }
}

/// Splits and parses `bytes` as arbitrary text that may contain JSON records and runs of
/// nccl-tests.
void read_records(std::string_view bytes) {
  const auto pieces_when_fed = [&](std::size_t step) {
    std::vector<std::string> texts;
    const auto keep = [&](std::string text, std::size_t) { texts.push_back(std::move(text)); };
    RecordSplitter splitter(keep, keep);
    for (std::size_t at = 0; at < bytes.size(); at += step) splitter.feed(bytes.substr(at, step));
    splitter.finish();
    return texts;
  };
  const auto texts = pieces_when_fed(bytes.size());
  must(bytes.size() > 60'000 || texts == pieces_when_fed(7));
  JobCollector collector;
  std::size_t count = 0;
  std::vector<NcclRun> runs;
  for (const std::string& text : texts) {
    try {
      // Skip runs with many GPUs in a process. They are slow and reach no new code.
      if (NcclRun run = parse_nccl_run(text); run.ranks_per_process <= 8)
        runs.push_back(std::move(run));
    } catch (const Error& error) {
      must(error.code() == "bad-record");
    }
    try {
      const Record record = parse_record(text);
      must(record_text(parse_record(record_line(record))) == record_text(record));
      collector.add(record, count++);
    } catch (const Error& error) {
      must(error.code() == "bad-record");
    }
  }
  const AuditInput intake{std::move(collector).jobs(), count, {}, false, runs};
  const Audit result = audit(intake, &intake);
  must(!contains(audit_text(result, {}), "\x1b"));
  write_audit_csv(
      result, [](std::string_view rows) { must(!contains(rows, ",=") || contains(rows, "\"")); });
  must(!audit_page(result).empty());
}

/// Reads `bytes` as a job's output and as the dynamic loader's log.
void read_logs(std::string_view bytes) {
  const auto text_when_fed = [&](std::size_t step) {
    LogReader reader;
    for (std::size_t at = 0; at < bytes.size(); at += step) reader.feed(bytes.substr(at, step));
    reader.finish();
    for (const LoggedError& error : reader.errors()) {
      must(!code_named(error.finding.code).name.empty());
      must(error.first_line <= reader.lines() && error.finding.evidence.size() < 300);
    }
    return findings_text(log_findings(reader.errors(), "the log", true), {});
  };
  const std::string text = text_when_fed(bytes.size());
  must(text == text_when_fed(7) && !contains(text, "\x1b"));
  LoaderLog loader;
  loader.feed(bytes);
  for (const std::string& name : loader.missing()) must(contains(bytes, name));
}

/// Reads `bytes` as the output of every command of each vendor's smi tools.
void read_smi_output(std::string_view bytes) {
  static const std::array scans{scan_of(machine_of(Vendor::nvidia), {}),
                                scan_of(machine_of(Vendor::amd), {})};
  const ToolRun run{"smi", without_colour_codes(bytes)};
  for (const Scan& scan : scans) {
    for (const SmiTool& tool : traits_of(scan.vendor).comparison->tools) {
      const Comparisons compared = compare_with_smi(scan, tool, run, run, scan.machine.cpus);
      must(!contains(comparison_text(compared), "\x1b"));
    }
  }
}

}  // namespace

const std::map<std::string, void (*)(std::string_view)>& fuzz_targets() {
  static const std::map<std::string, void (*)(std::string_view)> targets{
      {"masks", read_masks},           {"launchers", read_launcher}, {"cpus", read_cpus},
      {"kernel", read_kernel_text},    {"settings", read_site_file}, {"records", read_records},
      {"programs", read_program_file}, {"scripts", read_script},     {"logs", read_logs},
      {"smi", read_smi_output},        {"flux", read_flux_answers}};
  return targets;
}

}  // namespace gpuseat::testing
