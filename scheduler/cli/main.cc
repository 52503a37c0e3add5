// The `weir` command's arguments. This is the only file that includes CLI11, which is slow to
// build.

#include <CLI/CLI.hpp>
#include <list>
#include <memory>

#include "absl/strings/str_format.h"
#include "policies/policy.h"
#include "scheduler/base/system.h"
#include "scheduler/cli/command_line.h"
#include "scheduler/cli/commands.h"
#include "scheduler/cli/launch.h"
#include "scheduler/server/daemon.h"

namespace weir {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;
constexpr const char* kVersion = "weir 0.1.0";

// Each is a program of its own, lib/weir/weir-NAME.
constexpr std::pair<const char*, const char*> kPrograms[] = {
    {"profile", "List a program's kernels and their device times; needs no daemon"},
    {"demo", "Show what weir does, on this machine's device"},
    {"bench", "Measure latency and throughput, with and without weir"},
    {"doctor", "Check whether weir can work here, and say how to fix it"},
};

// Adds a command whose options are parsed into an `Options`, which `action` then gets.
template <typename Options, typename Action>
std::pair<CLI::App&, Options&> AddCommand(CLI::App& app, const char* name, const char* help,
                                          const Action& action) {
  auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([options, action] {
    const absl::Status status = action(*options);
    if (status.ok()) return;
    Say(status.message());
    throw CLI::RuntimeError(absl::IsInvalidArgument(status) ? kMisused : kFailed);
  });
  return {command, *options};
}

void AddTerms(CLI::App& command, Claim& claim) {
  for (const TermSpec& term : TermSpecs()) {
    const auto store = [&claim, &term](const std::string& value) { claim[term.name] = value; };
    command.add_option_function<std::string>(std::string("--") + term.name, store, term.help)
        ->type_name(term.placeholder)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->check([](const std::string& value) { return value.empty() ? "a value is required" : ""; })
        ->group("Terms");
  }
}

void AddPid(CLI::App& command, pid_t& pid) {
  command.add_option("PID", pid, "A tenant, or the `weir run` that started it")->required();
}

std::string ListPolicies() {
  std::string list = "Policies:";
  for (const PolicyInfo& policy : BuiltInPolicies()) {
    absl::StrAppendFormat(&list, "\n  %-10s%s", policy.name, policy.summary);
  }
  return list;
}

DaemonOptions& AddDaemon(CLI::App& app) {
  auto [command, options] =
      AddCommand<DaemonOptions>(app, "daemon", "Run the scheduler, in the foreground", RunDaemon);
  options.socket = SocketPath();
  command.add_option("--config", options.config, "Instead of /etc/weir/weir.toml")
      ->type_name("FILE")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  command.add_flag("--check", options.check, "Only check the config, and exit");
  command.add_option("--policy", options.policy, "The policy to start with")->type_name("NAME");
  command.add_option("--floor", options.floor, "The device time that a starving tier still gets")
      ->type_name("2%");
  command.footer(ListPolicies());
  return options;
}

// `program` is what came after "--".
void AddRun(CLI::App& app, const std::vector<std::string>& program) {
  auto [command, options] = AddCommand<RunOptions>(app, "run", "Run a program under weir", Run);
  options.command = program;
  AddTerms(command, options.terms);
  command.add_option("--name", options.name, "Its name in `weir status`")->type_name("S");
  command.add_option("--job", options.job, "Run it together with your other tenants of this job")
      ->type_name("S");
  command.add_option("--device", options.device, "Show it only this device: a UUID, index or id")
      ->type_name("ID");
  command.footer(
      "The program and its arguments follow --, as in:\n"
      "  weir run --class background -- python train.py");
}

void AddHold(CLI::App& app) {
  struct Options {
    pid_t pid = 0;
    std::string timeout = "10s";
  };
  auto [command, options] =
      AddCommand<Options>(app, "hold", "Keep a tenant's job off the device until it is released",
                          [](const Options& given) { return Hold(given.pid, given.timeout); });
  AddPid(command, options.pid);
  command.add_option("--timeout", options.timeout, "How long to wait for it to confirm")
      ->type_name("10s");
}

void AddRelease(CLI::App& app) {
  auto [command, pid] = AddCommand<pid_t>(app, "release", "End a hold", Release);
  AddPid(command, pid);
}

void AddSet(CLI::App& app) {
  struct Options {
    pid_t pid = 0;
    Claim terms;
    bool reset = false;
  };
  auto [command, options] = AddCommand<Options>(
      app, "set", "Change the terms of a running tenant's job",
      [](const Options& given) { return Set(given.pid, given.terms, given.reset); });
  AddPid(command, options.pid);
  AddTerms(command, options.terms);
  command.add_flag("--reset", options.reset, "Go back to the terms that it claimed itself");
}

void AddPolicy(CLI::App& app) {
  struct Options {
    std::string name;
    bool reset = false;
  };
  auto [command, options] = AddCommand<Options>(
      app, "policy", "Show the policy, or switch to another",
      [](const Options& given) { return ChoosePolicy(given.name, given.reset); });
  command.add_flag("--reset", options.reset, "Go back to the config's policies")
      ->excludes(command.add_option("NAME", options.name, "The policy to switch to"));
  command.footer(ListPolicies());
}

class AppFlags final : public Flags {
 public:
  explicit AppFlags(CLI::App& command) : command_(command) {}

  Flags& Optional(const char* name, const char* placeholder, const char* help,
                  std::string& value) override {
    command_.add_option(name, value, help)->type_name(placeholder);
    return *this;
  }
  Flags& Required(const char* name, const char* placeholder, const char* help,
                  std::string& value) override {
    command_.add_option(name, value, help)->type_name(placeholder)->required();
    return *this;
  }
  Flags& Repeated(const char* name, const char* placeholder, const char* help,
                  std::vector<std::string>& values) override {
    command_.add_option(name, values, help)->type_name(placeholder)->allow_extra_args(*name != '-');
    return *this;
  }
  Flags& Switch(const char* name, const char* help, bool& value) override {
    command_.add_flag(name, value, help);
    return *this;
  }
  Flags& Footer(const std::string& text) override {
    command_.footer(text);
    return *this;
  }

 private:
  CLI::App& command_;
};

class AppCommandLine final : public CommandLine {
 public:
  AppCommandLine(CLI::App& app, DaemonOptions& daemon, const std::vector<std::string>& program)
      : app_(app), daemon_(daemon), program_(program) {}

  Flags& AddCommand(const char* name, const char* help,
                    std::function<absl::Status()> action) override {
    return flags_.emplace_back(
        weir::AddCommand<bool>(app_, name, help, [action](bool) { return action(); }).first);
  }
  Flags& ExtendDaemon(std::function<absl::Status(Host&)> start) override {
    daemon_.extensions.push_back(std::move(start));
    return flags_.emplace_back(*app_.get_subcommand("daemon"));
  }
  const std::vector<std::string>& program() const override { return program_; }

 private:
  CLI::App& app_;
  DaemonOptions& daemon_;
  const std::vector<std::string>& program_;
  std::list<AppFlags> flags_;
};

int Main(std::vector<std::string> words) {
  for (const auto& [name, help] : kPrograms) {
    if (words.empty() || words[0] != name) continue;
    const absl::Status ready = words[0] == "profile" ? PreloadInterposer() : absl::OkStatus();
    if (!ready.ok()) {
      Say(ready.message());
      return kFailed;
    }
    words[0] = InstalledFile("weir-" + words[0]);
    Exec(words);
  }
  // CLI11 would rewrite some of a program's arguments, such as "[a,b]".
  const auto dashes = std::ranges::find(words, "--");
  const std::vector<std::string> program(dashes + (dashes != words.end()), words.end());
  words.erase(dashes, words.end());

  CLI::App app("weir shares a GPU among unmodified programs, by priority.", "weir");
  app.footer("WEIR_SOCKET names the daemon's socket; the default is /run/weir/weir.sock.");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", kVersion, "Print the version and exit");
  AppCommandLine command_line(app, AddDaemon(app), program);
  AddRun(app, program);
  AddSet(app);
  AddHold(app);
  AddRelease(app);
  AddPolicy(app);
  command_line.AddCommand("reload", "Have the daemon read its config again", Reload);
  for (const Extension::Define define : Extension::All()) define(command_line);
  for (const auto& [name, help] : kPrograms) app.add_subcommand(name, help);

  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    if (!app.get_subcommands().empty()) return 0;
    Say("a command is required: see weir --help");
  } catch (const CLI::RuntimeError& failure) {
    return failure.get_exit_code();
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    const bool bare = app.got_subcommand("run") && program.empty();
    Say(std::string(error.what()) + (bare ? " (put -- before the program)" : " (see --help)"));
  }
  return kMisused;
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) { return weir::Main({argv + 1, argv + argc}); }
