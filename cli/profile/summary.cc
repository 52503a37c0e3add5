#include "cli/profile/summary.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"

namespace weir::profile {
namespace {

constexpr size_t kMostBytes = 16 << 20;
constexpr size_t kBytesOfAnEntry = 128;
constexpr size_t kNarrowestName = 24;

std::string Fit(std::string name, size_t room) {
  if (name.size() <= room) return name;
  size_t end = room - 3;
  // Not inside a UTF-8 sequence.
  while ((name[end] & 0xc0) == 0x80) --end;
  return name.substr(0, end) + "...";
}

double Micros(uint64_t ns) { return static_cast<double>(ns) / 1e3; }

}  // namespace

void Summary::Totals::Add(const Outcome& outcome) {
  ++launches;
  if (!HasTime(outcome.timing)) return;
  ++timed;
  total_ns += outcome.device_ns;
  least_ns = std::min(least_ns, outcome.device_ns);
  most_ns = std::max(most_ns, outcome.device_ns);
}

void Summary::Add(const std::string& name, const Outcome& outcome) {
  auto entry = kernels_.find(name);
  if (entry == kernels_.end()) {
    entry = kernels_.try_emplace(bytes_ < kMostBytes ? name : "(all other kernels)").first;
    bytes_ += name.size() + kBytesOfAnEntry;
  }
  entry->second.Add(outcome);
  all_.Add(outcome);
  upper_bounds_ += outcome.timing == Timing::kUpperBound;
}

std::string Summary::Format(size_t columns) const {
  if (all_.launches == 0) return "weir profile: no kernels were recorded\n";
  std::string text =
      absl::StrFormat("weir profile: %d %s, %.3f ms of device time", all_.launches,
                      all_.launches == 1 ? "launch" : "launches", Micros(all_.total_ns) / 1e3);
  if (upper_bounds_ != 0) absl::StrAppendFormat(&text, "; %d with an upper bound", upper_bounds_);
  if (all_.timed != all_.launches) {
    absl::StrAppendFormat(&text, "; %d without a time", all_.launches - all_.timed);
  }
  text += "\n  share    total ms  launches     mean us      min us      max us  kernel\n";

  std::vector<const decltype(kernels_)::value_type*> order;
  order.reserve(kernels_.size());
  for (const auto& kernel : kernels_) order.push_back(&kernel);
  std::ranges::stable_sort(order, std::greater(), [](auto* row) { return row->second.total_ns; });
  for (const auto* row : order) {
    const auto& [name, totals] = *row;
    const double total = Micros(totals.total_ns);
    const std::string figures =
        totals.timed == 0
            ? absl::StrFormat("%7s %11s %9d %11s %11s %11s  ", "-", "-", totals.launches, "-", "-",
                              "-")
            : absl::StrFormat("%6.1f%% %11.3f %9d %11.1f %11.1f %11.1f  ",
                              100 * total / Micros(std::max<uint64_t>(all_.total_ns, 1)),
                              total / 1e3, totals.launches,
                              total / static_cast<double>(totals.timed), Micros(totals.least_ns),
                              Micros(totals.most_ns));
    const size_t room = std::max(columns, figures.size() + kNarrowestName) - figures.size();
    text += figures + (columns == 0 ? name : Fit(name, room)) + "\n";
  }
  return text;
}

}  // namespace weir::profile
