#include "interposer/profile/call_log.h"

#include <unistd.h>

#include <cstring>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "interposer/profile/recorder.h"

namespace weir::profile {
namespace {

constexpr size_t kLongestString = 256;

std::string Format(const Value& value, bool query) {
  using enum Value::Form;
  if (value.form == kSigned) return absl::StrCat(static_cast<int64_t>(value.bits));
  if (value.form == kUnsigned || (value.form == kUnsigned32 && !query)) {
    return absl::StrCat(value.bits);
  }
  if (value.bits == 0) return value.form == kPointer || value.form == kText ? "NULL" : "0";
  if (value.form != kText) return absl::StrCat("0x", absl::Hex(value.bits));
  const auto* text = reinterpret_cast<const char*>(value.bits);
  const size_t size = strnlen(text, kLongestString);
  return absl::StrCat("\"", absl::CHexEscape({text, size}), size < kLongestString ? "\"" : "\"...");
}

}  // namespace

void Log(const LoggedCall& call) {
  const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - call.start;
  std::string line = std::string(call.name) + "(";
  const char* separator = "";
  for (const Value& argument : call.arguments) {
    absl::StrAppend(&line, std::exchange(separator, ", "), Format(argument, call.is_query));
  }
  line += ")";
  separator = " = ";
  if (call.code) {
    line += std::exchange(separator, ", ");
    line += call.code_name != nullptr ? call.code_name : std::to_string(*call.code);
  }
  if (call.product) absl::StrAppend(&line, separator, Format(*call.product, /*query=*/false));
  ring().Write(
      Call{.pid = getpid(), .thread = gettid(), .host_ns = static_cast<uint64_t>(took.count())},
      line);
}

}  // namespace weir::profile
