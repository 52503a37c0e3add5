#include "base/text.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"

namespace weir {

std::string Printable(absl::string_view bytes) {
  // The JSON library replaces what is not UTF-8.
  using Json = nlohmann::json;
  const std::string quoted =
      Json(std::string(bytes)).dump(-1, ' ', false, Json::error_handler_t::replace);
  const auto text = Json::parse(quoted).get<std::string>();
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = [&](size_t ahead) { return static_cast<unsigned char>(text[at + ahead]); };
    if (byte(0) < 0x20 || byte(0) == 0x7f) {
      absl::StrAppendFormat(&out, "\\x%02x", byte(0));
    } else if (byte(0) == 0xc2 && byte(1) < 0xa0) {
      // The C1 controls, which terminals also obey.
      absl::StrAppendFormat(&out, "\\x%02x", byte(1));
      ++at;
    } else {
      out += text[at];
    }
  }
  return out;
}

}  // namespace weir
