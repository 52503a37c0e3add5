#include "cli/doctor/report.h"

#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/system.h"
#include "base/text.h"

namespace weir::cli::doctor {
namespace {

// In the order of Report::Level.
constexpr struct {
  const char* name;
  Ink ink;
} kLevels[] = {
    {"ok", Ink::kGreen}, {"note", Ink::kDim}, {"warning", Ink::kYellow}, {"problem", Ink::kRed}};

std::string Counted(ptrdiff_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

Report::Report(bool json) : json_(json), paint_(Palette::For(STDOUT_FILENO)) {}

void Report::Section(const std::string& title) {
  const char* gap = section_.empty() ? "" : "\n";
  section_ = Printable(title);
  if (!json_) Print(gap + paint_(Ink::kBold, section_) + "\n");
}

void Report::Ok(const char* check, absl::string_view text) { Add(check, Level::kOk, text, ""); }

void Report::Note(const char* check, absl::string_view text) { Add(check, Level::kNote, text, ""); }

void Report::Warning(const char* check, absl::string_view text, absl::string_view fix) {
  Add(check, Level::kWarning, text, fix);
}

void Report::Problem(const char* check, absl::string_view text, absl::string_view fix) {
  Add(check, Level::kProblem, text, fix);
}

void Report::Add(const char* check, Level level, absl::string_view text, absl::string_view fix) {
  findings_.push_back({section_, check, level, Printable(text), Printable(fix)});
  if (json_) return;
  const auto& [name, ink] = kLevels[static_cast<int>(level)];
  Print(absl::StrFormat("  %s  %-11s  %s\n", paint_(ink, absl::StrFormat("%-7s", name)), check,
                        findings_.back().text));
  if (fix.empty()) return;
  Print(absl::StrFormat("%24s%s %s\n", "", paint_(Ink::kBold, "fix:"), findings_.back().fix));
}

bool Report::Finish() const {
  const ptrdiff_t problems = std::ranges::count(findings_, Level::kProblem, &Finding::level);
  const ptrdiff_t warnings = std::ranges::count(findings_, Level::kWarning, &Finding::level);
  if (json_) {
    nlohmann::ordered_json json = {{"ok", problems == 0}};
    for (const Finding& finding : findings_) {
      json["findings"].push_back({{"section", finding.section},
                                  {"check", finding.check},
                                  {"level", kLevels[static_cast<int>(finding.level)].name},
                                  {"text", finding.text},
                                  {"fix", finding.fix}});
    }
    Print(json.dump(2) + "\n");
  } else {
    const std::string verdict =
        problems == 0 ? paint_(Ink::kGreen, "weir works here")
                      : paint_(Ink::kRed, "weir is not ready: " + Counted(problems, "problem"));
    Print("\n" + verdict + (warnings == 0 ? "" : ", with " + Counted(warnings, "warning")) + ".\n");
  }
  return problems == 0;
}

}  // namespace weir::cli::doctor
