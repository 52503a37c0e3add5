// How a library adds commands to `weir`, or flags and services to `weir daemon`, without CLI11.
//
//   const Extension kExtension([](CommandLine& cli) {
//     static std::string file;
//     cli.AddCommand("trace", "Record a timeline", [] { return Trace(file); })
//         .Required("-o,--output", "FILE", "Where to write it", file);
//   });
//
// The library needs `alwayslink = True`.

#ifndef WEIR_SCHEDULER_CLI_COMMAND_LINE_H_
#define WEIR_SCHEDULER_CLI_COMMAND_LINE_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace weir {

class Host;

// A name that starts with no dash is positional. Each value must outlive the command, and is left
// as it is unless the user gives one.
class Flags {
 public:
  virtual Flags& Optional(const char* name, const char* placeholder, const char* help,
                          std::string& value) = 0;
  virtual Flags& Required(const char* name, const char* placeholder, const char* help,
                          std::string& value) = 0;
  virtual Flags& Repeated(const char* name, const char* placeholder, const char* help,
                          std::vector<std::string>& values) = 0;
  virtual Flags& Switch(const char* name, const char* help, bool& value) = 0;
  // Text for the end of --help.
  virtual Flags& Footer(const std::string& text) = 0;

 protected:
  ~Flags() = default;
};

class CommandLine {
 public:
  // An error from `action` becomes one line on stderr, and exit status 2 for InvalidArgument or
  // else 1.
  virtual Flags& AddCommand(const char* name, const char* help,
                            std::function<absl::Status()> action) = 0;
  // `start` runs in `weir daemon` under the loop's lock, before any client is served, and an error
  // ends the daemon. Returns the flags of `weir daemon`.
  virtual Flags& ExtendDaemon(std::function<absl::Status(Host&)> start) = 0;
  // The words after "--", untouched.
  virtual const std::vector<std::string>& program() const = 0;

 protected:
  ~CommandLine() = default;
};

class Extension {
 public:
  using Define = void (*)(CommandLine&);

  explicit Extension(Define define) noexcept { All().push_back(define); }

  static std::vector<Define>& All() {
    static std::vector<Define> all;
    return all;
  }
};

}  // namespace weir

#endif  // WEIR_SCHEDULER_CLI_COMMAND_LINE_H_
