#include "scheduler/base/text.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"

namespace weir {
namespace {

using Json = nlohmann::ordered_json;
using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;

Json Convert(const Message& message);

// `index` is ignored unless the field is repeated.
Json Convert(const Message& message, const Field* field, int index) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
#define WEIR_GET(Type)                                                    \
  (field->is_repeated() ? fields.GetRepeated##Type(message, field, index) \
                        : fields.Get##Type(message, field))
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return WEIR_GET(Int32);
    case Field::CPPTYPE_INT64:
      return WEIR_GET(Int64);
    case Field::CPPTYPE_UINT32:
      return WEIR_GET(UInt32);
    case Field::CPPTYPE_UINT64:
      return WEIR_GET(UInt64);
    case Field::CPPTYPE_DOUBLE:
      return WEIR_GET(Double);
    case Field::CPPTYPE_FLOAT:
      return WEIR_GET(Float);
    case Field::CPPTYPE_BOOL:
      return WEIR_GET(Bool);
    case Field::CPPTYPE_ENUM:
      return WEIR_GET(Enum)->name();
    case Field::CPPTYPE_STRING:
      return WEIR_GET(String);
    case Field::CPPTYPE_MESSAGE:
      return Convert(WEIR_GET(Message));
  }
#undef WEIR_GET
  return nullptr;
}

Json Convert(const Message& message) {
  Json object = Json::object();
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int number = 0; number < type.field_count(); ++number) {
    const Field* field = type.field(number);
    Json value = field->is_repeated() ? Json::array() : Convert(message, field, 0);
    const int size = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 0;
    for (int index = 0; index < size; ++index) value.push_back(Convert(message, field, index));
    object[field->name()] = std::move(value);
  }
  return object;
}

std::string Dump(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace

std::string Printable(absl::string_view bytes) {
  const auto text = Json::parse(Dump(std::string(bytes))).get<std::string>();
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

std::string ToJson(const Message& message) { return Dump(Convert(message)); }

}  // namespace weir
