#include "cli/demo/results.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "cli/sandbox/workload/shape.h"

namespace weir::cli::demo {
namespace {

constexpr int kBarWidth = 36;

struct Way {
  const char* key;
  const char* label;
  Ink ink;
  Measurement Results::* measurement;
};

constexpr Way kWays[] = {
    {"alone", "alone", Ink::kBlue, &Results::alone},
    {"without_weir", "shared, no weir", Ink::kRed, &Results::without_weir},
    {"with_weir", "shared, with weir", Ink::kGreen, &Results::with_weir},
};

std::string LatencyRows(const Results& results, Palette paint) {
  double longest = 0;
  for (const Way& way : kWays)
    longest = std::max(longest, (results.*way.measurement).Percentile(99));
  std::string rows;
  for (const int percent : {50, 99}) {
    for (const Way& way : kWays) {
      const double ms = (results.*way.measurement).Percentile(percent);
      absl::StrAppendFormat(&rows, "  %-3s  %-17s %7.1f ms  %s %5.2fx\n",
                            &way == kWays ? absl::StrCat("p", percent) : "", way.label, ms,
                            paint(way.ink, Bar(ms / longest, kBarWidth)),
                            ms / results.alone.Percentile(percent));
    }
    rows += "\n";
  }
  return rows;
}

std::string ThroughputRows(const Results& results, Palette paint) {
  double most = 0;
  for (const Way& way : kWays) most = std::max(most, (results.*way.measurement).KernelsPerSecond());
  std::string rows;
  for (const Way& way : kWays) {
    const double rate = (results.*way.measurement).KernelsPerSecond();
    absl::StrAppendFormat(&rows, "       %-17s %7.0f /s  %s %5.0f%%\n", way.label, rate,
                          paint(way.ink, Bar(rate / most, kBarWidth)),
                          100 * rate / results.alone.KernelsPerSecond());
  }
  return rows + "\n";
}

}  // namespace

double Measurement::Percentile(int percent) const {
  std::vector<double> sorted = latencies_ms;
  std::ranges::sort(sorted);
  return sorted[(sorted.size() * percent + 99) / 100 - 1];
}

double Measurement::KernelsPerSecond() const {
  return static_cast<double>(kernels) * 1000 / flooding_ms;
}

double Results::FreeShare() const {
  return 1 - std::reduce(alone.latencies_ms.begin(), alone.latencies_ms.end()) / alone.serving_ms;
}

double Results::Harvest(const Measurement& shared) const {
  return shared.KernelsPerSecond() / alone.KernelsPerSecond() / FreeShare();
}

std::string AsTable(const Results& results, Palette paint) {
  const auto heading = [&](const std::string& title, const std::string& remark) {
    return absl::StrCat(paint(Ink::kBold, title), "  ", paint(Ink::kDim, remark), "\n");
  };
  std::string table = absl::StrCat(
      heading(Printable(results.device.name),
              absl::StrCat(Title(results.device.api), ", preempted by ",
                           absl::StrJoin(results.preemption, " + "))),
      results.note.empty() ? "" : Printable(results.note) + "\n", "\n",
      heading("Foreground latency", absl::StrFormat("requests of %d kernels; lower is better",
                                                    workload::kRequestKernels)),
      LatencyRows(results, paint),
      heading("Background throughput", absl::StrFormat("kernels, %d kept queued; higher is better",
                                                       workload::kBacklogKernels)),
      ThroughputRows(results, paint));
  const double alone = results.alone.Percentile(50);
  absl::StrAppendFormat(&table,
                        "Sharing makes the median request take %.2fx as long; with weir, %.2fx.\n"
                        "The foreground leaves %.0f%% of the time free; with weir the background "
                        "gets %.0f%% of it.\n",
                        results.without_weir.Percentile(50) / alone,
                        results.with_weir.Percentile(50) / alone, 100 * results.FreeShare(),
                        100 * results.Harvest(results.with_weir));
  return table +
         paint(Ink::kDim, absl::StrFormat("Requests: %d, %d and %d. Every result was checked.",
                                          results.alone.latencies_ms.size(),
                                          results.without_weir.latencies_ms.size(),
                                          results.with_weir.latencies_ms.size())) +
         "\n";
}

std::string AsJson(const Results& results) {
  nlohmann::ordered_json json = {
      {"api", results.device.api},        {"device", Printable(results.device.name)},
      {"preemption", results.preemption}, {"note", results.note},
      {"rounds", results.rounds},         {"free_share", results.FreeShare()}};
  for (const Way& way : kWays) {
    const Measurement& measured = results.*way.measurement;
    nlohmann::ordered_json& entry = json[way.key];
    entry["requests"] = measured.latencies_ms.size();
    entry["p50_ms"] = measured.Percentile(50);
    entry["p99_ms"] = measured.Percentile(99);
    entry["kernels_per_second"] = measured.KernelsPerSecond();
    if (&measured == &results.alone) continue;
    entry["p50_ratio"] = measured.Percentile(50) / results.alone.Percentile(50);
    entry["p99_ratio"] = measured.Percentile(99) / results.alone.Percentile(99);
    entry["harvest"] = results.Harvest(measured);
  }
  return json.dump(2) + "\n";
}

}  // namespace weir::cli::demo
