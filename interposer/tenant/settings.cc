#include "interposer/tenant/settings.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

namespace weir {
namespace {

constexpr std::pair<const char*, const char*> kTerms[] = {
    {"class", "WEIR_CLASS"}, {"priority", "WEIR_PRIORITY"}, {"weight", "WEIR_WEIGHT"},
    {"cap", "WEIR_CAP"},     {"deadline", "WEIR_DEADLINE"}, {"memory", "WEIR_MEMORY"},
};

std::string Variable(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace

std::string SocketPath() { return Variable("WEIR_SOCKET", "/run/weir/weir.sock"); }

bool IsTerm(std::string_view name) {
  return std::ranges::any_of(kTerms, [name](const auto& term) { return term.first == name; });
}

link::Hello MakeHello(const std::string& device_id, const std::string& device_name) {
  link::Hello hello;
  hello.device_id = device_id;
  hello.device_name = device_name;
  hello.name = Variable("WEIR_NAME", program_invocation_short_name);
  hello.job = Variable("WEIR_JOB");
  for (const auto& [term, variable] : kTerms) {
    if (std::string value = Variable(variable); !value.empty()) hello.terms.emplace(term, value);
  }
  return hello;
}

}  // namespace weir
