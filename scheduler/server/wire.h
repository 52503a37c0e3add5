// Between the protocol's messages and the daemon's own types. What a client sends is bounded here.

#ifndef WEIR_SCHEDULER_SERVER_WIRE_H_
#define WEIR_SCHEDULER_SERVER_WIRE_H_

#include <string>

#include "proto/tenant.pb.h"
#include "scheduler/base/claim.h"
#include "scheduler/core/types.h"

namespace weir {

// Of those that a client sends.
inline constexpr int kLargestMessage = 64 << 10;

using WireTerms = google::protobuf::RepeatedPtrField<proto::Term>;

// At most 256 bytes of it.
std::string Clip(const std::string& text);

Claim Decode(const WireTerms& terms);
void Encode(const Claim& claim, WireTerms& terms);
Report Decode(const proto::Report& report);
proto::Grant Encode(const Grant& grant);

}  // namespace weir

#endif  // WEIR_SCHEDULER_SERVER_WIRE_H_
