#include "base/quantity.h"

#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace weir {

std::optional<Quantity> SplitQuantity(absl::string_view text) {
  text = absl::StripPrefix(absl::StripAsciiWhitespace(text), "+");
  Quantity quantity;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), quantity.number);
  if (error != std::errc() || !std::isfinite(quantity.number) || quantity.number < 0) return {};
  quantity.unit =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(text.substr(rest - text.begin())));
  return quantity;
}

std::optional<uint64_t> BytesIn(absl::string_view text) {
  const std::optional<Quantity> size = SplitQuantity(text);
  if (!size || (size->unit.empty() && size->number < (1 << 20))) return std::nullopt;
  absl::string_view unit = size->unit;
  const size_t prefix = unit.empty() ? unit.npos : absl::string_view("kmgt").find(unit[0]);
  double bytes = size->number;
  if (prefix != unit.npos) {
    unit.remove_prefix(1);
    const double step = unit == "b" ? 1000 : 1024;
    double scale = step;
    for (size_t more = 0; more < prefix; ++more) scale *= step;
    bytes *= scale;
    absl::ConsumePrefix(&unit, "i");
  }
  if (!(unit.empty() || unit == "b") || bytes >= 0x1p63) return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

std::string WithUnitOfBytes(const std::string& size) {
  const std::optional<Quantity> quantity = SplitQuantity(size);
  return quantity && quantity->unit.empty() ? size + "B" : size;
}

}  // namespace weir
