// A TOML file as plain values that know their lines. It keeps toml++, which is slow to build, in
// one file.

#ifndef WEIR_LAB_SIM_DOCUMENT_H_
#define WEIR_LAB_SIM_DOCUMENT_H_

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace weir::sim {

struct Mistake : std::runtime_error {
  Mistake(size_t at, const std::string& cause) : std::runtime_error(cause), line(at) {}
  size_t line;
};

struct Value {
  enum class Kind { kScalar, kList, kTable };

  [[noreturn]] void Refuse(const std::string& cause) const;

  // A number reads the same with or without quotes.
  const std::string& Text() const;
  // A value by itself stands for a list of one.
  std::span<const Value> List() const { return kind == Kind::kList ? items : std::span(this, 1); }
  // The entries of a table, in the file's order.
  std::span<const Value> Entries() const;
  const Value* Find(std::string_view name) const;

  Kind kind = Kind::kScalar;
  size_t line = 1;
  // In lower case. A list's items have the list's.
  std::string key;
  std::string text;
  std::vector<Value> items;
};

// This and Value's methods throw a Mistake.
Value ParseDocument(const std::string& text);

}  // namespace weir::sim

#endif  // WEIR_LAB_SIM_DOCUMENT_H_
