#include "scheduler/demo/flags.h"

#include <CLI/CLI.hpp>

#include "absl/strings/numbers.h"
#include "scheduler/base/system.h"

namespace weir::demo {
namespace {

std::string CheckSeconds(const std::string& text) {
  double seconds = 0;
  const bool good = absl::SimpleAtod(text, &seconds) && seconds >= 0.1 && seconds <= 3600;
  return good ? "" : "expected a number from 0.1 to 3600, not '" + text + "'";
}

std::string CheckIndex(const std::string& text) {
  uint32_t index = 0;
  return absl::SimpleAtoi(text, &index) ? "" : "expected a number from 0, not '" + text + "'";
}

}  // namespace

Flags ParseFlags(int argc, char** argv, const Help& help) {
  Flags flags;
  CLI::App app(help.summary, help.command);
  app.footer(help.footer);
  app.add_option("--api", flags.api, help.api)
      ->transform(CLI::IsMember({"auto", "cuda", "opencl"}, CLI::ignore_case).description(""))
      ->type_name("auto|cuda|opencl");
  app.add_option("--device", flags.device, help.device)->check(CheckIndex)->type_name("N");
  if (help.seconds != nullptr) {
    app.add_option("--seconds", flags.seconds, help.seconds)
        ->check(CheckSeconds)
        ->type_name("N")
        ->capture_default_str();
  }
  app.add_flag("--json", flags.json, "Print JSON");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& asked) {
    std::exit(app.exit(asked));
  } catch (const CLI::ParseError& error) {
    std::exit(Fail(absl::InvalidArgumentError(error.what() + std::string(" (see --help)"))));
  }
  return flags;
}

int Fail(const absl::Status& status) {
  Say(status.message());
  return absl::IsInvalidArgument(status) ? 2 : 1;
}

void Print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    Say(SystemError("cannot write the output").message());
    std::exit(1);
  }
}

}  // namespace weir::demo
