#include "base/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/system.h"

namespace weir {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

struct AddOption {
  CLI::Option* operator()(bool* value) const { return app.add_flag(flag.name, *value, flag.help); }

  CLI::Option* operator()(const Flag::Parser& parse) const {
    const auto take = [parse, name = flag.name](const std::string& text) {
      const absl::Status status = parse(text);
      if (!status.ok()) throw CLI::ValidationError(name, std::string(status.message()));
    };
    return app.add_option_function<std::string>(flag.name, take, flag.help);
  }

  template <typename Value>
  CLI::Option* operator()(Value* value) const {
    return app.add_option(flag.name, *value, flag.help)->allow_extra_args(false);
  }

  CLI::App& app;
  const Flag& flag;
};

void AddCommand(CLI::App& program, const Command& command) {
  CLI::App& app = *program.add_subcommand(command.name, command.help);
  if (!command.footer.empty()) app.footer(command.footer);
  for (const Flag& flag : command.flags) {
    CLI::Option& option = *std::visit(AddOption{app, flag}, flag.value);
    option.group(flag.group)->required(flag.times == Flag::kRequired);
    if (flag.placeholder != nullptr) option.type_name(flag.placeholder);
    if (flag.times == Flag::kLastCounts) option.take_last();
    if (flag.excludes != nullptr) option.excludes(flag.excludes);
  }
}

int Finish(const absl::Status& status) {
  if (status.ok()) return 0;
  Say(status.message());
  return absl::IsInvalidArgument(status) ? kMisused : kFailed;
}

}  // namespace

int CommandLine::Run(std::vector<std::string> words) const {
  const auto chosen =
      words.empty() ? commands.end() : std::ranges::find(commands, words.front(), &Command::name);
  const bool known = chosen != commands.end();
  if (known && chosen->passes_through) {
    chosen->program->assign(words.begin() + 1, words.end());
    return Finish(chosen->run());
  }
  // CLI11 would rewrite some of a program's arguments, such as "[a,b]".
  const auto dashes = std::ranges::find(words, "--");
  const bool takes_program = known && chosen->program != nullptr;
  if (takes_program) chosen->program->assign(dashes + (dashes != words.end()), words.end());
  words.erase(dashes, words.end());

  CLI::App app(help, name);
  app.footer(footer);
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", version, "Print the version and exit");
  for (const Command& command : commands) AddCommand(app, command);
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  } catch (const CLI::ParseError& error) {
    const bool bare = takes_program && chosen->program->empty();
    Say(std::string(error.what()) + (bare ? " (put -- before the program)" : " (see --help)"));
    return kMisused;
  }
  if (known) return Finish(chosen->run());
  Say(std::string("a command is required: see ") + name + " --help");
  return kMisused;
}

}  // namespace weir
