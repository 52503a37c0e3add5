#include "base/units.h"

#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/charconv.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace weir {
namespace {

struct Quantity {
  double number = 0;
  // In lower case.
  std::string unit;
};

std::optional<Quantity> Split(absl::string_view text) {
  text = absl::StripPrefix(absl::StripAsciiWhitespace(text), "+");
  Quantity quantity;
  const auto [rest, error] = absl::from_chars(text.begin(), text.end(), quantity.number);
  if (error != std::errc() || !std::isfinite(quantity.number) || quantity.number < 0) return {};
  quantity.unit =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(text.substr(rest - text.begin())));
  return quantity;
}

}  // namespace

absl::Status Expected(absl::string_view what, absl::string_view text) {
  return absl::InvalidArgumentError(
      absl::StrCat("expected ", what, ", not '", text.substr(0, 64), "'"));
}

absl::StatusOr<double> ParseFraction(absl::string_view text) {
  if (const auto share = Split(text)) {
    if (share->unit == "%" && share->number <= 100) return share->number / 100;
    if (share->unit.empty() && share->number <= 1) return share->number;
  }
  return Expected("a share such as 30%", text);
}

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text) {
  static constexpr std::pair<const char*, double> kSeconds[] = {
      {"ns", 1e-9}, {"us", 1e-6}, {"\u00b5s", 1e-6}, {"\u03bcs", 1e-6}, {"ms", 1e-3},
      {"s", 1},     {"sec", 1},   {"m", 60},         {"min", 60},       {"h", 3600}};
  if (const auto time = Split(text)) {
    for (const auto& [unit, seconds] : kSeconds) {
      if (time->unit == unit) return absl::Nanoseconds(std::round(time->number * seconds * 1e9));
    }
  }
  return Expected("a time with its unit, such as 20ms", text);
}

absl::StatusOr<uint64_t> ParseBytes(absl::string_view text) {
  if (const auto size = Split(text)) {
    absl::string_view unit = size->unit;
    const size_t prefix = unit.empty() ? unit.npos : absl::string_view("kmgt").find(unit[0]);
    double bytes = size->number;
    if (prefix != unit.npos) {
      unit.remove_prefix(1);
      bytes *= std::pow(unit == "b" ? 1000 : 1024, prefix + 1);
      absl::ConsumePrefix(&unit, "i");
    }
    if ((unit.empty() || unit == "b") && bytes < 0x1p63) return static_cast<uint64_t>(bytes);
  }
  return Expected("a size such as 8GiB", text);
}

}  // namespace weir
