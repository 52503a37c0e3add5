#include "scheduler/profile/options.h"

#include <CLI/CLI.hpp>

#include "absl/strings/numbers.h"
#include "scheduler/base/system.h"

namespace weir::profile {
namespace {

[[noreturn]] void Refuse(const std::string& why) {
  Say(why);
  std::exit(kMisused);
}

uint64_t ParseLimit(const std::string& text) {
  uint64_t limit = 0;
  if (!absl::SimpleAtoi(text, &limit) || limit == 0) {
    Refuse("--limit: expected a number from 1, not '" + text + "'");
  }
  return limit;
}

void SetFilters(const std::vector<std::string>& texts, Settings& settings) {
  std::string packed;
  for (const std::string& text : texts) {
    if (text.empty()) Refuse("--filter: the text is empty");
    packed += text + '\0';
  }
  if (packed.size() >= settings.filters.size()) Refuse("--filter: more than 64 KiB of text");
  std::ranges::copy(packed, settings.filters.begin());
}

}  // namespace

Options ParseOptions(std::vector<std::string> words) {
  Options options;
  // CLI11 would rewrite some of a program's arguments, such as "[a,b]".
  const auto dashes = std::ranges::find(words, "--");
  options.command.assign(dashes + (dashes != words.end()), words.end());
  words.erase(dashes, words.end());

  CLI::App app("Lists a program's CUDA and OpenCL kernels, with their device times.",
               "weir profile");
  app.footer(
      "The program and its arguments follow --, as in:\n"
      "  weir profile --csv kernels.csv -- python train.py\n"
      "A summary by kernel goes to stderr when the program ends.");
  std::vector<std::string> filters;
  std::optional<std::string> limit;
  app.add_option("--csv", options.csv, "Write a row for each kernel")->type_name("FILE");
  app.add_option("--filter", filters,
                 "Only kernels whose name has this text in it; may be repeated")
      ->allow_extra_args(false)
      ->type_name("TEXT");
  app.add_option("--limit", limit, "Stop recording after N kernels; the program runs on")
      ->type_name("N");
  app.add_flag("--calls", options.settings.calls, "Log API calls and their results to stderr");
  app.add_option("--calls-file", options.calls_file, "Log them to a file instead")
      ->type_name("FILE");
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Success& help) {
    std::exit(app.exit(help));
  } catch (const CLI::ParseError& error) {
    Refuse(std::string(error.what()) +
           (options.command.empty() ? " (put -- before the program)" : " (see --help)"));
  }
  if (options.command.empty()) Refuse("no program to run: weir profile [OPTIONS] -- COMMAND...");
  if (limit) options.settings.limit = ParseLimit(*limit);
  if (options.calls_file) options.settings.calls = true;
  SetFilters(filters, options.settings);
  return options;
}

}  // namespace weir::profile
