// Records, gathered by job and node. What is alike on many nodes is kept once, so that a million
// ranks fit in memory.
#pragma once

#include <map>
#include <tuple>

#include "audit/rules/pool.hpp"
#include "record/rules/record.hpp"

namespace gpuseat {

/// Positions in a node's GPUs, or in its ranks.
using Positions = std::vector<std::size_t>;

/// Where a rank sits, and what it had to say.
struct RankState {
  std::string program;
  Positions gpus;
  Positions visible;
  std::vector<std::string> barred;
  std::vector<std::string> stray;
  CpuSet cpus;
  CpuSet cores;
  Findings findings;  ///< the warnings and errors of all its records, and why it has no GPU
  bool wants_gpu = true;
  bool failed = false;
  std::string far_memory{};  ///< its policy, if that keeps its memory from its CPUs
  int threads = 0;           ///< OMP_NUM_THREADS
  bool mps = false;          ///< its variables name an MPS service

  bool operator<(const RankState& other) const;
};

struct JobRank {
  Positions sources;  ///< which of the records that were added; the newest is last
  std::optional<int> rank;
  std::optional<int> local_rank;
  std::optional<int> pid;
  std::int64_t time = 0;
  Shared<RankState> seat;

  [[nodiscard]] int number() const { return rank.value_or(local_rank.value_or(0)); }
};

/// One GPU of a node.
struct Card {
  Shared<Gpu> slot;  ///< its UUID and serial may be another node's
  std::string uuid;
  std::string serial;
  Shared<std::string> firmware{};  ///< null if its health was not read
  std::optional<int> watts_limit{};
  std::optional<int> clock_mhz{};

  [[nodiscard]] Gpu gpu() const;
};

/// What was measured, and how.
struct Trial {
  std::string test;
  std::uint64_t bytes = 0;
  std::string link;

  bool operator<(const Trial& other) const {
    return std::tie(test, bytes, link) < std::tie(other.test, other.bytes, other.link);
  }
  /// A copy between peers, or a collective, can't be laid at one card's door.
  [[nodiscard]] bool of_one_gpu() const { return test != "peer" && test != "allreduce"; }
};

struct Figure {
  Shared<Trial> trial;
  std::size_t gpu = 0;
  float speed = -1;  ///< GB/s or GFLOPS; negative if there is none
  float peak = 0;
  int rank = 0;
  bool corrupt = false;
};

/// What a finding points at on one node.
struct Fault {
  std::string code;
  Severity severity = Severity::note;
  Positions gpus;
  Positions ranks;           ///< rising
  bool bad_node = false;     ///< a job should keep off this node
  std::string absent_gpu{};  ///< the address of a card that is not among the node's
};

struct JobNode {
  std::string host;
  std::string driver_version;
  std::optional<int> size;
  std::optional<int> local_size;
  std::vector<Card> gpus{};  ///< granted to the job, or used by it; in PCI order
  std::vector<JobRank> ranks{};
  std::vector<Figure> figures{};
  std::vector<Fault> faults{};
  std::size_t grant_size = 0;  ///< by Slurm's word, which may count GPUs that no rank could name
  std::vector<std::string> taken{};  ///< as in Record
  std::string scheduler_name{};      ///< which need not be its host name
  int restarts = 0;                  ///< how often Slurm had requeued the job
  std::string variables{};           ///< of its first rank, as lines
};

/// One launch: a job, or a step of one.
struct Job {
  std::string job;
  std::string step;
  std::string name;  ///< for people; no two jobs have the same
  std::vector<JobNode> nodes;
};

class JobCollector {
 public:
  void add(const Record& record, std::size_t source);
  /// Launches that share a name, such as two runs of torchrun on one port, come out apart.
  std::vector<Job> jobs() &&;

 private:
  struct SlotOrder {
    bool operator()(const Gpu& left, const Gpu& right) const;
  };
  using Name = std::pair<std::string, std::string>;

  JobNode& node_of(const Record& record);
  Positions place_gpus(JobNode& node, const std::vector<Gpu>& gpus);
  void add_measurements(JobNode& node, const Record& record);
  void add_rank(JobNode& node, const Record& record, RankState seat, std::size_t source);
  void put_in_order(JobNode& node);

  Pool<Gpu, SlotOrder> slots_;
  Pool<RankState> seats_;
  Pool<Trial> trials_;
  Pool<std::string> texts_;
  /// By job and step, then by host and launch.
  std::map<Name, std::map<Name, std::vector<JobNode>>> nodes_;
};

/// Nodes whose ranks sit alike and have the same faults, in order of gravity.
std::vector<std::vector<const JobNode*>> kinds_of_node(const Job& job);
/// "node[01-03,07],login", cut after `most` names or ranges.
std::string host_list(std::vector<std::string> hosts, std::size_t most);

}  // namespace gpuseat
