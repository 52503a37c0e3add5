// Turns a daemon's samples into a scenario, in which each tenant replays its bursts.

#ifndef WEIR_LAB_RECORD_RECORDING_H_
#define WEIR_LAB_RECORD_RECORDING_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lab/sim/scenario.h"
#include "proto/lab/record.pb.h"

namespace weir::sim {

class Recording {
 public:
  // False once a scenario could hold no more. What came before is kept.
  bool Add(const proto::Samples& samples);

  bool has_work() const { return bursts_ > 0; }
  Nanos duration() const { return length_; }
  std::string AsScenario() const;

 private:
  struct Track {
    // The finished bursts, and the one under way.
    std::vector<RecordedBurst> AllBursts() const;

    proto::Terms terms;
    Nanos joined_at = 0;
    bool joined_busy = false;
    Nanos left_at = kNever;
    std::vector<RecordedBurst> bursts;
    // The sample before the current pause or burst, the first of that burst, and the newest.
    proto::Sample before;
    std::optional<proto::Sample> began;
    std::optional<proto::Sample> latest;
  };

  std::map<uint64_t, Track> tracks_;
  size_t bursts_ = 0;
  Nanos length_ = 0;
};

}  // namespace weir::sim

#endif  // WEIR_LAB_RECORD_RECORDING_H_
