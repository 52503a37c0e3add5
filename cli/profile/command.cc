// `weir profile`: runs a program with the profiler loaded, and reads its records from shared
// memory.

#include <algorithm>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "base/environment.h"
#include "base/system.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/preload.h"
#include "cli/profile/collector.h"
#include "cli/profile/output.h"
#include "cli/profile/program.h"
#include "interposer/profile/abi.h"
#include "interposer/profile/ring.h"

namespace weir::profile {
namespace {

constexpr absl::Duration kIdlePoll = absl::Milliseconds(5);

struct Options {
  std::optional<std::string> csv;
  std::vector<std::string> filters;
  std::optional<std::string> limit;
  bool calls = false;
  // Without one, calls go to stderr.
  std::optional<std::string> calls_file;
  Words command;
};

absl::StatusOr<Settings> SettingsOf(const Options& options) {
  Settings settings;
  settings.calls = options.calls || options.calls_file;
  if (options.limit && !(absl::SimpleAtoi(*options.limit, &settings.limit) && settings.limit > 0)) {
    return absl::InvalidArgumentError("--limit: expected a number from 1, not '" + *options.limit +
                                      "'");
  }
  std::string packed;
  for (const std::string& text : options.filters) {
    if (text.empty()) return absl::InvalidArgumentError("--filter: the text is empty");
    packed += text + '\0';
  }
  if (packed.size() >= settings.filters.size()) {
    return absl::InvalidArgumentError("--filter: more than 64 KiB of text");
  }
  std::ranges::copy(packed, settings.filters.begin());
  return settings;
}

absl::StatusOr<Output> OpenOr(const std::optional<std::string>& path, Output otherwise) {
  if (!path) return otherwise;
  return Output::Open(*path);
}

// Makes the ring, and the variables that lead the program to it.
absl::StatusOr<Ring*> Prepare(const Settings& settings, Environment& changes) {
  if (IsDisabled())
    return absl::FailedPreconditionError("cannot profile while WEIR_DISABLE is set");
  WEIR_RETURN_IF_ERROR(cli::PreloadInterposer());
  const std::string& library = changes[kLibraryVariable] =
      InstalledFile("lib/weir/libweir-profile.so");
  if (access(library.c_str(), R_OK) != 0) return SystemError("cannot read " + library);
  Ring* ring = Ring::Create(settings, changes[kRingVariable]);
  if (ring == nullptr) return SystemError("cannot make shared memory");
  return ring;
}

// Returns once the program has ended. False if the ring was overwritten.
bool Follow(const Subprocess& program, Ring& ring, Collector& collector) {
  bool sound = true;
  for (bool ended = false; !ended;) {
    ended = program.AwaitEnd(absl::ZeroDuration()).has_value();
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

// Returns only a failure of its own. Otherwise it ends as the program did.
absl::Status Profile(const Options& options) {
  if (options.command.empty()) {
    return absl::InvalidArgumentError("no program to run: weir profile [OPTIONS] -- COMMAND...");
  }
  const absl::StatusOr<Settings> settings = SettingsOf(options);
  WEIR_RETURN_IF_ERROR(settings.status());
  Output errors = Output::StandardError();
  absl::StatusOr<Output> csv = OpenOr(options.csv, {});
  WEIR_RETURN_IF_ERROR(csv.status());
  absl::StatusOr<Output> calls = OpenOr(options.calls_file, Output::StandardError());
  WEIR_RETURN_IF_ERROR(calls.status());
  if (csv->IsSameFile(*calls)) {
    return absl::InvalidArgumentError("--csv and --calls-file name the same file");
  }
  Environment changes;
  const absl::StatusOr<Ring*> ring = Prepare(*settings, changes);
  WEIR_RETURN_IF_ERROR(ring.status());
  const absl::StatusOr<Subprocess> program = StartProgram(options.command, changes);
  if (!program.ok()) FailToRun(program.status());
  csv->Truncate();
  calls->Truncate();

  Collector collector(*csv, *calls);
  absl::Status status;
  if (!Follow(*program, **ring, collector)) {
    status = absl::DataLossError("the program overwrote the profiler's memory; rows are missing");
  }
  errors.Write(collector.summary().Format(TerminalColumns(STDERR_FILENO)));
  errors.Flush();
  status.Update(csv->status());
  status.Update(calls->status());
  if (!status.ok()) Say(status.message());
  const Subprocess::Ending ending = *program->AwaitEnd(absl::ZeroDuration());
  EndAlike(ending.succeeded() && !status.ok() ? Subprocess::Ending{.status = 1} : ending);
}

}  // namespace
}  // namespace weir::profile

weir::Command weir::cli::ProfileCommand() {
  const auto given = std::make_shared<profile::Options>();
  return {
      .name = "profile",
      .help = "List a program's kernels and their device times; needs no daemon",
      .footer =
          "The program and its arguments follow --, as in:\n"
          "  weir profile --csv kernels.csv -- python train.py\n"
          "A summary by kernel goes to stderr when the program ends.",
      .flags = {{"--csv", "FILE", "Write a row for each kernel", &given->csv},
                {"--filter", "TEXT", "Only kernels whose name has this text in it; may be repeated",
                 &given->filters},
                {"--limit", "N", "Stop recording after N kernels; the program runs on",
                 &given->limit},
                {"--calls", nullptr, "Log API calls and their results to stderr", &given->calls},
                {"--calls-file", "FILE", "Log them to a file instead", &given->calls_file}},
      .program = &given->command,
      .run = [given] { return profile::Profile(*given); }};
}
