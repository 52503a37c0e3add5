// The one parser of command lines. A command describes itself as data, so that only command_line.cc
// includes CLI11, which is slow to build.
//
//   Command TraceCommand() {
//     const auto file = std::make_shared<std::string>();
//     return {.name = "trace",
//             .help = "Record a timeline",
//             .flags = {{"-o,--output", "FILE", "Where to write it", &*file, Flag::kRequired}},
//             .run = [file] { return Trace(*file); }};
//   }

#ifndef WEIR_BASE_COMMAND_LINE_H_
#define WEIR_BASE_COMMAND_LINE_H_

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"

namespace weir {

struct Flag {
  // Checks a value, and keeps it.
  using Parser = std::function<absl::Status(const std::string&)>;
  enum Times { kAtMostOnce, kRequired, kLastCounts };

  // One that starts with no dash is positional.
  std::string name;
  // Stands for the value in the help. Null: its type does.
  const char* placeholder;
  const char* help;
  // Left as it is unless the user gives the flag. A bool takes no value, and a list takes one each
  // time that the flag is given.
  std::variant<bool*, int*, std::string*, std::optional<std::string>*, std::vector<std::string>*,
               Parser>
      value;
  Times times = kAtMostOnce;
  // Its heading in the help.
  const char* group = "Options";
  // The name of an earlier flag that may not be given with it.
  const char* excludes = nullptr;
};

struct Command {
  const char* name;
  const char* help;
  // The end of its help. Empty: the program's.
  std::string footer = {};
  std::vector<Flag> flags = {};
  // Gets the words after "--", untouched.
  std::vector<std::string>* program = nullptr;
  // Every word goes to `program`, which parses them itself.
  bool passes_through = false;
  // It owns what the flags point to. An error becomes one line on stderr, and exit status 2 for
  // InvalidArgument or else 1.
  std::function<absl::Status()> run;
};

struct CommandLine {
  // Runs the command that the words name, and returns the exit status.
  int Run(std::vector<std::string> words) const;

  const char* name;
  const char* version;
  const char* help;
  const char* footer;
  std::vector<Command> commands;
};

}  // namespace weir

#endif  // WEIR_BASE_COMMAND_LINE_H_
