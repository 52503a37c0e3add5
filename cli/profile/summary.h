#ifndef WEIR_CLI_PROFILE_SUMMARY_H_
#define WEIR_CLI_PROFILE_SUMMARY_H_

#include <cstdint>
#include <limits>
#include <map>
#include <string>

#include "interposer/profile/records.h"

namespace weir::profile {

inline bool HasTime(Timing timing) {
  return timing == Timing::kExact || timing == Timing::kUpperBound;
}

// Totals by kernel. Past a bound on their names, further kernels share one line.
class Summary {
 public:
  // `name` is printable.
  void Add(const std::string& name, const Outcome& outcome);

  // Longest first. Names are cut to fit `columns`, unless that is zero.
  std::string Format(size_t columns) const;

 private:
  struct Totals {
    uint64_t launches = 0;
    uint64_t timed = 0;
    uint64_t total_ns = 0;
    uint64_t least_ns = std::numeric_limits<uint64_t>::max();
    uint64_t most_ns = 0;

    void Add(const Outcome& outcome);
  };

  std::map<std::string, Totals> kernels_;
  size_t bytes_ = 0;
  Totals all_;
  uint64_t upper_bounds_ = 0;
};

}  // namespace weir::profile

#endif  // WEIR_CLI_PROFILE_SUMMARY_H_
