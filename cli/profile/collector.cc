#include "cli/profile/collector.h"

#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace weir::profile {
namespace {

constexpr size_t kMostWaitingBytes = 64 << 20;
constexpr size_t kMostCleanedBytes = 8 << 20;
constexpr absl::Duration kSweep = absl::Seconds(1);

constexpr char kHeader[] =
    "pid,thread,sequence,api,kind,name,device,device_name,grid_x,grid_y,grid_z,group_x,group_y,"
    "group_z,shared_bytes,device_time_us,timing\n";

const char* NameOf(Timing timing) {
  switch (timing) {
    case Timing::kExact:
      return "exact";
    case Timing::kUpperBound:
      return "upper_bound";
    case Timing::kFailed:
      return "failed";
    case Timing::kUnfinished:
      return "unfinished";
    default:
      return "untimed";
  }
}

// A spreadsheet runs a cell that starts like a formula, even in quotes, but not after an
// apostrophe.
std::string Cell(absl::string_view printable) {
  const bool formula = absl::StripLeadingAsciiWhitespace(printable).find_first_of("=+-@") == 0;
  return absl::StrCat(formula ? "\"'" : "\"", absl::StrReplaceAll(printable, {{"\"", "\"\""}}),
                      "\"");
}

std::string Cells(const Sizes& sizes) {
  return sizes == Sizes{} ? ",," : absl::StrCat(sizes[0], ",", sizes[1], ",", sizes[2]);
}

}  // namespace

Collector::Collector(Output& csv, Output& calls) : csv_(csv), calls_(calls) { csv_.Write(kHeader); }

void Collector::Take(uint32_t type, std::string_view bytes) {
  const auto offer = [&]<class Record>(Record record) {
    if (type != Record::kType || bytes.size() < sizeof record) return;
    bytes.copy(reinterpret_cast<char*>(&record), sizeof record);
    On(record, bytes.substr(sizeof record));
  };
  offer(Launch{});
  offer(Outcome{});
  offer(Call{});
}

Collector::Text Collector::Clean(std::string_view text) {
  if (cleaned_bytes_ > kMostCleanedBytes) {
    cleaned_.clear();
    cleaned_bytes_ = 0;
  }
  const auto [entry, fresh] = cleaned_.try_emplace(std::string(text));
  if (fresh) {
    entry->second = std::make_shared<const std::string>(Printable(entry->first));
    cleaned_bytes_ += sizeof *entry + text.size() + entry->second->size();
  }
  return entry->second;
}

void Collector::On(const Launch& launch, std::string_view name) {
  const auto [row, fresh] = waiting_.try_emplace(launch.ticket, Row{launch, Clean(name), {}});
  if (fresh) waiting_bytes_ += row->second.bytes();
  if (waiting_bytes_ <= kMostWaitingBytes) return;
  WriteFinished();
  while (waiting_bytes_ > kMostWaitingBytes / 4 * 3) {
    waiting_.begin()->second.outcome = Outcome{.timing = Timing::kUntimed};
    Write(waiting_.begin());
  }
}

void Collector::On(const Outcome& outcome, std::string_view) {
  const auto row = waiting_.find(outcome.ticket);
  if (row != waiting_.end()) row->second.outcome = outcome;
  while (!waiting_.empty() && waiting_.begin()->second.outcome) Write(waiting_.begin());
}

void Collector::On(const Call& call, std::string_view text) {
  calls_.Write(absl::StrFormat("%d %d %s <%.1f us>\n", call.pid, call.thread,
                               Printable({text.data(), text.size()}),
                               static_cast<double>(call.host_ns) / 1e3));
}

Collector::Rows::iterator Collector::Write(Rows::iterator row) {
  const Launch& launch = row->second.launch;
  const Outcome outcome = row->second.outcome.value_or(Outcome{});
  summary_.Add(*row->second.name, outcome);
  if (csv_.wanted()) {
    const auto& device = launch.device.name;
    const bool kernel = launch.kind == Kind::kKernel;
    csv_.Write(absl::StrFormat(
        "%d,%d,%d,%s,%s,%s,%d,%s,%s,%s,%s,%s,%s\n", launch.pid, launch.thread, launch.sequence,
        launch.api == Api::kCuda ? "cuda" : "opencl", kernel ? "kernel" : "replay",
        Cell(*row->second.name), launch.device.index,
        Cell(*Clean({device.data(), strnlen(device.data(), device.size())})), Cells(launch.grid),
        Cells(launch.group), kernel ? absl::StrCat(launch.shared_bytes) : "",
        HasTime(outcome.timing)
            ? absl::StrFormat("%d.%03d", outcome.device_ns / 1000, outcome.device_ns % 1000)
            : "",
        NameOf(outcome.timing)));
  }
  waiting_bytes_ -= row->second.bytes();
  return waiting_.erase(row);
}

void Collector::WriteFinished() {
  for (auto row = waiting_.begin(); row != waiting_.end();) {
    row = row->second.outcome ? Write(row) : std::next(row);
  }
}

void Collector::Flush(absl::Time now) {
  if (now >= swept_at_ + kSweep) {
    WriteFinished();
    swept_at_ = now;
  }
  csv_.Flush();
  calls_.Flush();
}

void Collector::Finish() {
  while (!waiting_.empty()) Write(waiting_.begin());
  csv_.Flush();
  calls_.Flush();
}

}  // namespace weir::profile
