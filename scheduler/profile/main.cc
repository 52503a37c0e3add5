// weir-profile, which `weir profile` execs once it has put the interposer in LD_PRELOAD.

#include <sys/ioctl.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "absl/time/clock.h"
#include "interposer/profile/abi.h"
#include "interposer/profile/ring.h"
#include "scheduler/base/system.h"
#include "scheduler/profile/child.h"
#include "scheduler/profile/collector.h"
#include "scheduler/profile/options.h"
#include "scheduler/profile/output.h"

namespace weir::profile {
namespace {

constexpr absl::Duration kIdlePoll = absl::Milliseconds(5);

[[noreturn]] void Fail(const absl::Status& status, int code = kFailed) {
  Say(status.message());
  std::exit(code);
}

Output OpenOr(const std::optional<std::string>& path, Output otherwise) {
  if (!path) return otherwise;
  absl::StatusOr<Output> output = Output::Open(*path);
  if (!output.ok()) Fail(output.status());
  return *std::move(output);
}

// Makes the ring, and the environment that leads the program to it.
Ring& Prepare(const Settings& settings) {
  const std::string disable(absl::NullSafeStringView(std::getenv("WEIR_DISABLE")));
  if (!disable.empty() && disable != "0") {
    Fail(absl::FailedPreconditionError("cannot profile while WEIR_DISABLE is set"));
  }
  std::error_code ignored;
  const std::string library = std::filesystem::read_symlink("/proc/self/exe", ignored)
                                  .replace_filename("libweir-profile.so");
  if (access(library.c_str(), R_OK) != 0) Fail(SystemError("cannot read " + library));
  std::string path;
  Ring* ring = Ring::Create(settings, path);
  if (ring == nullptr) Fail(SystemError("cannot make shared memory"));
  setenv(kLibraryVariable, library.c_str(), 1);
  setenv(kRingVariable, path.c_str(), 1);
  return *ring;
}

// Returns once the program has ended. False if the ring was overwritten.
bool Follow(Child& child, Ring& ring, Collector& collector) {
  bool sound = true;
  for (bool ended = false; !ended;) {
    ended = child.HasEnded();
    // Children that outlive the program must not wait for a reader.
    if (ended || !sound) ring.Close();
    bool idle = true;
    sound = sound && ring.Read([&](uint32_t type, std::string_view bytes) {
      collector.Take(type, bytes);
      idle = false;
    });
    collector.Flush(MonotonicNow());
    if (!ended) absl::SleepFor(idle ? kIdlePoll : kIdlePoll / 5);
  }
  collector.Finish();
  return sound;
}

size_t TerminalColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

[[noreturn]] void Main(const Options& options) {
  Output errors = Output::StandardError();
  Output csv = OpenOr(options.csv, {});
  Output calls = OpenOr(options.calls_file, Output::StandardError());
  if (csv.IsSameFile(calls)) {
    Fail(absl::InvalidArgumentError("--csv and --calls-file name the same file"), kMisused);
  }
  Ring& ring = Prepare(options.settings);
  std::optional<Child> child = Child::Start(options.command);
  if (!child) {
    const int code = errno == ENOENT ? 127 : 126;
    Fail(SystemError("cannot run " + options.command[0]), code);
  }
  csv.Truncate();
  calls.Truncate();

  Collector collector(csv, calls);
  absl::Status status;
  if (!Follow(*child, ring, collector)) {
    status = absl::DataLossError("the program overwrote the profiler's memory; rows are missing");
  }
  errors.Write(collector.summary().Format(TerminalColumns()));
  errors.Flush();
  status.Update(csv.status());
  status.Update(calls.status());
  if (!status.ok() && child->succeeded()) Fail(status);
  if (!status.ok()) Say(status.message());
  child->EndAlike();
}

}  // namespace
}  // namespace weir::profile

int main(int argc, char** argv) {
  weir::profile::Main(weir::profile::ParseOptions({argv + 1, argv + argc}));
}
