// Between the plain structs of messages.h and the wire's messages, in both directions. Decoding
// bounds all that a tenant sends.

#ifndef WEIR_PROTO_CODEC_H_
#define WEIR_PROTO_CODEC_H_

#include <string>

#include "proto/messages.h"
#include "proto/tenant.pb.h"

namespace weir {

// Of those that a client sends.
inline constexpr int kLargestMessage = 64 << 10;

using WireTerms = google::protobuf::RepeatedPtrField<proto::Term>;

// At most 256 bytes of it.
std::string Clip(const std::string& text);

WireTerms Encode(const Claim& claim);
Claim Decode(const WireTerms& terms);

proto::Hello Encode(const Hello& hello);
Hello Decode(const proto::Hello& hello);

proto::Report Encode(const Report& report);
Report Decode(const proto::Report& report);

proto::Grant Encode(const Grant& grant);
Grant Decode(const proto::Grant& grant);

}  // namespace weir

#endif  // WEIR_PROTO_CODEC_H_
