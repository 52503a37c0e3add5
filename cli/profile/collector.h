// `weir profile`: runs a program with the profiler in it (interposer/profile/), and turns the
// records of that program and its children into a CSV file, a log of calls and a summary. It has
// one thread.

#ifndef WEIR_CLI_PROFILE_COLLECTOR_H_
#define WEIR_CLI_PROFILE_COLLECTOR_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "absl/time/time.h"
#include "cli/profile/output.h"
#include "cli/profile/summary.h"
#include "interposer/profile/records.h"

namespace weir::profile {

// A row waits for its time, and for up to a second for the rows before it. If too many wait, the
// oldest go out without a time.
class Collector {
 public:
  Collector(Output& csv, Output& calls);

  // A record from the ring, where a program's stray write may have put anything.
  void Take(uint32_t type, std::string_view bytes);

  // Writes the rows that are due.
  void Flush(absl::Time now);
  // Writes all the rest.
  void Finish();

  const Summary& summary() const { return summary_; }

 private:
  using Text = std::shared_ptr<const std::string>;

  struct Row {
    Launch launch;
    Text name;
    std::optional<Outcome> outcome;

    size_t bytes() const { return sizeof(Row) + name->size(); }
  };
  using Rows = std::map<uint64_t, Row>;

  void On(const Launch& launch, std::string_view name);
  void On(const Outcome& outcome, std::string_view);
  void On(const Call& call, std::string_view text);

  Text Clean(std::string_view text);
  Rows::iterator Write(Rows::iterator row);
  void WriteFinished();

  Output& csv_;
  Output& calls_;
  Summary summary_;
  // By ticket.
  Rows waiting_;
  size_t waiting_bytes_ = 0;
  absl::Time swept_at_ = absl::InfinitePast();
  std::unordered_map<std::string, Text> cleaned_;
  size_t cleaned_bytes_ = 0;
};

}  // namespace weir::profile

#endif  // WEIR_CLI_PROFILE_COLLECTOR_H_
