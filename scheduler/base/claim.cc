#include "scheduler/base/claim.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/charconv.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace weir {
namespace {

constexpr double kLeastWeight = 0.01;
constexpr double kMostWeight = 10000;
constexpr double kLeastCap = 0.01;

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

absl::Status Expected(absl::string_view what, absl::string_view text) {
  return absl::InvalidArgumentError(
      absl::StrCat("expected ", what, ", not '", text.substr(0, 64), "'"));
}

bool IsNone(absl::string_view text) {
  return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text), "none");
}

template <typename T>
absl::Status Store(const absl::StatusOr<T>& value, T& term) {
  if (value.ok()) term = *value;
  return value.status();
}

absl::Status ApplyPriority(absl::string_view text, Terms& terms) {
  int& priority = terms.priority;
  if (absl::SimpleAtoi(text, &priority) && priority >= -kHighestPriority &&
      priority <= kHighestPriority) {
    return absl::OkStatus();
  }
  return Expected(absl::StrCat("a whole number from ", -kHighestPriority, " to ", kHighestPriority),
                  text);
}

absl::Status ApplyWeight(absl::string_view text, Terms& terms) {
  if (absl::SimpleAtod(text, &terms.weight) && terms.weight >= kLeastWeight &&
      terms.weight <= kMostWeight) {
    return absl::OkStatus();
  }
  return Expected(absl::StrCat("a number from ", kLeastWeight, " to ", kMostWeight), text);
}

absl::Status ApplyCap(absl::string_view text, Terms& terms) {
  terms.cap = IsNone(text) ? 1 : ParseFraction(text).value_or(0);
  return terms.cap >= kLeastCap ? absl::OkStatus() : Expected("a share from 1% to 100%", text);
}

absl::Status ApplyDeadline(absl::string_view text, Terms& terms) {
  const auto deadline = IsNone(text) ? absl::InfiniteDuration() : ParseDuration(text);
  if (deadline.ok() && *deadline == absl::ZeroDuration()) return Expected("more than zero", text);
  return Store(deadline, terms.deadline);
}

absl::Status ApplyMemory(absl::string_view text, Terms& terms) {
  const auto bytes = IsNone(text) ? 0 : ParseBytes(text);
  if (bytes.ok() && *bytes == 0 && !IsNone(text)) return Expected("more than zero", text);
  return Store(bytes, terms.memory);
}

constexpr TermSpec kSpecs[] = {
    {"class", "NAME", "A named set of terms: realtime, normal (the default) or background",
     nullptr},
    {"priority", "N", "Higher runs first; realtime is 100, normal 0, background -100",
     ApplyPriority},
    {"weight", "W", "Share of device time among tenants of one priority (default 1)", ApplyWeight},
    {"cap", "30%", "The most device time it may use, even on an idle device", ApplyCap},
    {"deadline", "20ms", "How soon each burst should end, for edf and laxity", ApplyDeadline},
    {"memory", "8GiB", "Limit on device memory", ApplyMemory},
};

}  // namespace

std::span<const TermSpec> TermSpecs() { return kSpecs; }

absl::StatusOr<Terms> ApplyClaim(const Claim& claim, Terms terms) {
  for (const auto& [name, value] : claim) {
    const TermSpec* spec = std::ranges::find(kSpecs, name, &TermSpec::name);
    if (spec == std::end(kSpecs)) return absl::InvalidArgumentError("unknown term '" + name + "'");
    if (spec->apply == nullptr) continue;
    if (const absl::Status status = spec->apply(value, terms); !status.ok()) {
      return absl::InvalidArgumentError(absl::StrCat("bad ", name, ": ", status.message()));
    }
  }
  return terms;
}

Claim Overlay(Claim base, const Claim& over) {
  if (over.contains("class")) base.erase("priority");
  for (const auto& [name, value] : over) base[name] = value;
  return base;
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
