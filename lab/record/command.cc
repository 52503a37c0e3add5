// `weir record`.

#include <memory>

#include "absl/strings/str_cat.h"
#include "base/interrupt.h"
#include "base/system.h"
#include "base/units.h"
#include "lab/commands.h"
#include "lab/record/recording.h"
#include "proto/client.h"

namespace weir::sim {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(5);

absl::Status Record(const std::string& path, const std::string& seconds) {
  const Nanos length = ToNanos(
      ParseDuration(seconds).value_or(ParseDuration(seconds + "s").value_or(absl::ZeroDuration())));
  if (length < kMilli || length > kLongestRun) {
    return absl::InvalidArgumentError(absl::StrCat("--seconds: expected a number above 0, up to ",
                                                   kLongestRun / kSecond, ", not '", seconds, "'"));
  }
  if (auto status = CheckWritable(path); !status.ok()) return status;
  const std::atomic<bool>& interrupted = CatchInterrupts();

  Recording recording;
  proto::Samples samples;
  absl::Time heard_at = MonotonicNow();
  bool silent = false;
  const auto take = [&] {
    if (recording.duration() == 0) Say("recording; Ctrl-C ends it early");
    heard_at = MonotonicNow();
    if (recording.Add(samples)) return recording.duration() < length;
    Say("the recording is full, and ends here");
    return false;
  };
  const auto stop = [&] {
    silent = MonotonicNow() > heard_at + kPatience;
    return silent || interrupted;
  };
  absl::Status status =
      StreamFromDaemon("/weir.proto.Recorder/Record", proto::RecordRequest(), samples, take, stop);
  if (silent) status = absl::UnavailableError("the daemon stopped answering");
  if (!recording.has_work()) {
    return !status.ok() ? status
                        : absl::FailedPreconditionError("no tenant had work: nothing was written");
  }
  // What came before the daemon went away is still worth having.
  if (auto written = WriteFile(path, recording.AsScenario()); !written.ok()) return written;
  Say(absl::StrCat("wrote ",
                   absl::FormatDuration(absl::Milliseconds(recording.duration() / kMilli)), " to ",
                   path));
  return status;
}

}  // namespace
}  // namespace weir::sim

weir::Command weir::lab::RecordCommand() {
  struct Options {
    std::string path;
    std::string seconds = "10";
  };
  const auto given = std::make_shared<Options>();
  return {.name = "record",
          .help = "Record the tenants' work, as a scenario for `weir sim`",
          .flags = {{"-o,--output", "FILE", "Where to write it", &given->path, Flag::kRequired},
                    {"--seconds", "N", "How long to record (default 10)", &given->seconds}},
          .run = [given] { return sim::Record(given->path, given->seconds); }};
}
