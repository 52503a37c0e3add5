// `weir sim`.

#include <filesystem>
#include <iostream>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/system.h"
#include "base/units.h"
#include "lab/commands.h"
#include "lab/external/process.h"
#include "lab/sim/report.h"
#include "lab/sim/simulation.h"

namespace weir::sim {
namespace {

struct Options {
  std::string file;
  std::vector<std::string> policies;
  std::vector<std::string> externals;
  std::string seed;
  bool json = false;
  std::string page;
  std::string at;
  std::string span = "100ms";
};

absl::StatusOr<std::vector<Policy>> ChoosePolicies(const Options& options,
                                                   const Scenario& scenario) {
  std::vector<Policy> policies;
  for (const std::string& list : options.policies.empty() ? scenario.policies : options.policies) {
    for (const absl::string_view name : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      std::optional<Policy> policy = FindPolicy(std::string(name));
      if (!policy) {
        return absl::InvalidArgumentError(
            absl::StrCat("unknown policy '", name, "': see weir policy --help"));
      }
      policies.push_back(*std::move(policy));
    }
  }
  if (policies.empty()) policies.push_back(DefaultPolicy());
  if (policies.size() + options.externals.size() <= kMostPolicies) return policies;
  return absl::InvalidArgumentError(
      absl::StrCat("at most ", kMostPolicies, " policies can be compared"));
}

absl::StatusOr<Window> CloseUp(const Options& options, Nanos duration) {
  const Nanos length = ToNanos(ParseDuration(options.span).value_or(absl::ZeroDuration()));
  if (length < kMicro) {
    return absl::InvalidArgumentError("--span: expected a time such as 100ms, not '" +
                                      options.span + "'");
  }
  const Nanos start = options.at.empty()
                          ? duration / 2
                          : ToNanos(ParseDuration(options.at).value_or(absl::InfiniteDuration()));
  if (start >= duration) {
    return absl::InvalidArgumentError("--at: expected a time within the run, such as 1s, not '" +
                                      options.at + "'");
  }
  return Window{start, std::min(length, duration - start)};
}

// Simulated time stands still while the process thinks, and its answer takes the model's time.
absl::StatusOr<Outcome> SimulateExternal(const Comparison& comparison, const std::string& command) {
  const auto started = external::Process::Start(command);
  if (!started.ok()) return started.status();
  external::Process& process = **started;
  // A round trip takes as long as a thousand kernels do.
  constexpr int64_t kStepsForAnAnswer = 1000;
  std::optional<RemotePolicy> remote;
  const auto make = [&](EventQueue& events,
                        const std::function<void(const std::string&)>& reconsider) {
    remote.emplace(process.hello(), [&, reconsider](const proto::Snapshot& snapshot) {
      events.Spend(kStepsForAnAnswer);
      events.After(comparison.scenario.hardware.external,
                   [&, reconsider, device = snapshot.device(), answer = process.Ask(snapshot)] {
                     if (answer.ok()) {
                       remote->Hear(events.time(), *answer);
                     } else {
                       remote->Fail(std::string(answer.status().message()));
                     }
                     reconsider(device);
                   });
    });
    return remote->AsPolicy();
  };
  return Simulate(comparison.scenario, make, comparison.windows);
}

absl::Status Compare(const Options& options, Comparison& comparison) {
  const Scenario& scenario = comparison.scenario;
  const auto policies = ChoosePolicies(options, scenario);
  if (!policies.ok()) return policies.status();
  const auto keep = [&](absl::StatusOr<Outcome> run) {
    if (!run.ok()) return run.status();
    comparison.runs.push_back(*std::move(run));
    return absl::OkStatus();
  };
  for (const Policy& policy : *policies) {
    const auto make = [&](EventQueue&, const auto&) { return policy; };
    if (auto status = keep(Simulate(scenario, make, comparison.windows)); !status.ok()) {
      return status;
    }
  }
  for (const std::string& command : options.externals) {
    if (auto status = keep(SimulateExternal(comparison, command)); !status.ok()) return status;
  }
  auto alone = SimulateAlone(scenario);
  if (!alone.ok()) return alone.status();
  comparison.alone = *std::move(alone);
  return absl::OkStatus();
}

absl::Status PreparePage(const Options& options, Comparison& comparison) {
  const Nanos duration = comparison.scenario.duration;
  const absl::StatusOr<Window> close_up = CloseUp(options, duration);
  if (!close_up.ok() || options.page.empty()) return close_up.status();
  comparison.windows = {{0, duration}, *close_up};
  if (std::error_code ignored; std::filesystem::equivalent(options.page, options.file, ignored)) {
    return absl::InvalidArgumentError("--html would overwrite the scenario");
  }
  return CheckWritable(options.page);
}

absl::Status Run(const Options& options) {
  absl::StatusOr<Scenario> scenario = LoadScenario(options.file);
  if (!scenario.ok()) return scenario.status();
  if (!options.seed.empty() && !absl::SimpleAtoi(options.seed, &scenario->seed)) {
    return absl::InvalidArgumentError("--seed: expected a whole number, not '" + options.seed +
                                      "'");
  }
  Comparison comparison;
  comparison.scenario = *std::move(scenario);
  if (auto status = PreparePage(options, comparison); !status.ok()) return status;
  if (auto status = Compare(options, comparison); !status.ok()) return status;

  std::cout << (options.json ? AsJson(comparison) : AsText(comparison)) << std::flush;
  if (!std::cout) return SystemError("cannot write the results");
  if (!options.page.empty()) {
    if (auto status = WriteFile(options.page, AsPage(comparison)); !status.ok()) return status;
  }
  for (const Outcome& run : comparison.runs) {
    if (!run.failure.empty()) return absl::AbortedError(run.failure);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace weir::sim

weir::Command weir::lab::SimCommand() {
  const auto given = std::make_shared<sim::Options>();
  return {
      .name = "sim",
      .help = "Compare policies on a model of a GPU",
      .footer = "Example scenarios are in share/weir/scenarios, beside weir's bin folder.",
      .flags = {{"FILE", "", "A scenario, or a file from `weir record`", &given->file,
                 Flag::kRequired},
                {"--policy", "A,B", "The policies to compare (default: the scenario's)",
                 &given->policies},
                {"--external", "COMMAND", "Also compare the policy that this shell command serves",
                 &given->externals},
                {"--seed", "N", "In place of the scenario's", &given->seed},
                {"--json", nullptr, "Print JSON", &given->json},
                {"--html", "FILE", "Also write a page with latency curves and timelines",
                 &given->page},
                {"--at", "1s", "Where the page's close-up starts (default: halfway)", &given->at},
                {"--span", "100ms", "How long the close-up is", &given->span}},
      .run = [given] { return sim::Run(*given); }};
}
