#include "lab/sim/document.h"

#include <toml++/toml.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace weir::sim {
namespace {

constexpr int kDeepest = 8;
// Longer than any key that means something. Each of a list's items holds a copy.
constexpr size_t kLongestKey = 32;

constexpr const char* kSignsOfMissingQuotes[] = {"value type", "integer", "floating-point",
                                                 "boolean", "a comment or whitespace"};

std::string TextOf(const toml::node& node) {
  if (node.is_string()) return node.ref<std::string>();
  if (node.is_integer()) return absl::StrCat(node.ref<int64_t>());
  if (node.is_floating_point()) return absl::StrFormat("%.15g", node.ref<double>());
  if (node.is_boolean()) return node.ref<bool>() ? "true" : "false";
  throw Mistake(node.source().begin.line, "a date or time of day needs quotes");
}

Value Convert(const toml::node& node, const std::string& key, int depth) {
  Value value;
  value.line = std::max<size_t>(node.source().begin.line, 1);
  value.key = key;
  if (depth > kDeepest) value.Refuse("nested too deeply");
  if (const toml::array* list = node.as_array()) {
    value.kind = Value::Kind::kList;
    value.items.reserve(list->size());
    for (const toml::node& item : *list) value.items.push_back(Convert(item, key, depth + 1));
  } else if (const toml::table* table = node.as_table()) {
    value.kind = Value::Kind::kTable;
    for (const auto& [name, item] : *table) {
      const std::string spelled(name.str().substr(0, kLongestKey));
      value.items.push_back(Convert(item, absl::AsciiStrToLower(spelled), depth + 1));
    }
    std::ranges::stable_sort(value.items, {}, &Value::line);
    std::set<std::string_view> seen;
    for (const Value& item : value.items) {
      if (!seen.insert(item.key).second) item.Refuse("given twice");
    }
  } else {
    value.text = TextOf(node);
  }
  return value;
}

}  // namespace

void Value::Refuse(const std::string& cause) const { throw Mistake(line, key + ": " + cause); }

const std::string& Value::Text() const {
  if (kind != Kind::kScalar) Refuse("expected one value");
  return text;
}

std::span<const Value> Value::Entries() const {
  if (kind != Kind::kTable) Refuse("expected a table");
  return items;
}

const Value* Value::Find(std::string_view name) const {
  const auto found = std::ranges::find(Entries(), name, &Value::key);
  return found != Entries().end() ? &*found : nullptr;
}

Value ParseDocument(const std::string& text) {
  try {
    return Convert(toml::parse(text), "", 0);
  } catch (const toml::parse_error& error) {
    std::string cause(error.description());
    const auto mentions = [&](const char* words) { return absl::StrContains(cause, words); };
    if (mentions("utf-8")) {
      cause += " (save the file as UTF-8)";
    } else if (std::ranges::any_of(kSignsOfMissingQuotes, mentions)) {
      cause += " (text, and a number with a unit, go in straight quotes: \"20ms\")";
    }
    throw Mistake(error.source().begin.line, cause);
  }
}

}  // namespace weir::sim
