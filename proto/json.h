#ifndef WEIR_PROTO_JSON_H_
#define WEIR_PROTO_JSON_H_

#include <string>

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace weir {

// Every field under its own name. Unlike Protobuf's mapping, 64-bit integers stay numbers and
// `bytes` are text.
std::string ToJson(const google::protobuf::Message& message);

}  // namespace weir

#endif  // WEIR_PROTO_JSON_H_
