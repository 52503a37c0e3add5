// Writing untrusted bytes where people and programs read text.

#ifndef WEIR_SCHEDULER_BASE_TEXT_H_
#define WEIR_SCHEDULER_BASE_TEXT_H_

#include <string>

#include "absl/strings/string_view.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace weir {

// Valid UTF-8 on one line, with nothing in it that a terminal would act on.
std::string Printable(absl::string_view bytes);

// Every field under its own name. Unlike Protobuf's mapping, 64-bit integers stay numbers and
// `bytes` are text.
std::string ToJson(const google::protobuf::Message& message);

}  // namespace weir

#endif  // WEIR_SCHEDULER_BASE_TEXT_H_
