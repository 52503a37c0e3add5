// `weir record`.

#include <csignal>

#include "absl/strings/str_cat.h"
#include "scheduler/base/claim.h"
#include "scheduler/cli/client.h"
#include "scheduler/cli/command_line.h"
#include "scheduler/sim/output.h"
#include "scheduler/sim/recording.h"

namespace weir::sim {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(5);

volatile std::sig_atomic_t interrupted = 0;

absl::Status Record(const std::string& path, const std::string& seconds) {
  const Nanos length = ToNanos(
      ParseDuration(seconds).value_or(ParseDuration(seconds + "s").value_or(absl::ZeroDuration())));
  if (length < kMilli || length > kLongestRun) {
    return absl::InvalidArgumentError(absl::StrCat("--seconds: expected a number above 0, up to ",
                                                   kLongestRun / kSecond, ", not '", seconds, "'"));
  }
  if (auto status = CheckWritable(path); !status.ok()) return status;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });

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
    return silent || interrupted != 0;
  };
  absl::Status status =
      StreamFromDaemon("/weir.proto.Recorder/Record", proto::RecordRequest(), samples, take, stop);
  if (silent) status = absl::UnavailableError("the daemon stopped answering");
  if (!recording.has_work()) {
    return !status.ok() ? status
                        : absl::FailedPreconditionError("no tenant had work: nothing was written");
  }
  // What came before the daemon went away is still worth having.
  if (auto written = WriteOutput(path, recording.AsScenario()); !written.ok()) return written;
  Say(absl::StrCat("wrote ",
                   absl::FormatDuration(absl::Milliseconds(recording.duration() / kMilli)), " to ",
                   path));
  return status;
}

const Extension kRecord([](CommandLine& cli) {
  static std::string path;
  static std::string seconds = "10";
  cli.AddCommand("record", "Record the tenants' work, as a scenario for `weir sim`",
                 [] { return Record(path, seconds); })
      .Required("-o,--output", "FILE", "Where to write it", path)
      .Optional("--seconds", "N", "How long to record (default 10)", seconds);
});

}  // namespace
}  // namespace weir::sim
