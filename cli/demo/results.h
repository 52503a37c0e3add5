#ifndef WEIR_CLI_DEMO_RESULTS_H_
#define WEIR_CLI_DEMO_RESULTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/terminal.h"
#include "cli/sandbox/sandbox.h"

namespace weir::cli::demo {

// One way of running the pair, summed over the rounds. Each workload has run at least once.
struct Measurement {
  // The foreground's requests, and the time that they and their gaps took.
  std::vector<double> latencies_ms;
  double serving_ms = 0;
  // The background's.
  int64_t kernels = 0;
  double flooding_ms = 0;

  // By nearest rank.
  double Percentile(int percent) const;
  double KernelsPerSecond() const;
};

struct Results {
  ListedDevice device;
  Words preemption;
  // What the tenants said of their preemption levels.
  std::string note;
  int rounds = 0;
  // Each workload by itself, with no weir loaded.
  Measurement alone;
  Measurement without_weir;
  Measurement with_weir;

  // The share of the time that the foreground leaves free when it runs alone.
  double FreeShare() const;
  // The background's share of its throughput alone, over FreeShare.
  double Harvest(const Measurement& shared) const;
};

std::string AsTable(const Results& results, Palette paint);
std::string AsJson(const Results& results);

}  // namespace weir::cli::demo

#endif  // WEIR_CLI_DEMO_RESULTS_H_
