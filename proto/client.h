// The command line's way to the daemon. Each call makes its own connection, and has a time limit.

#ifndef WEIR_PROTO_CLIENT_H_
#define WEIR_PROTO_CLIENT_H_

#include <functional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/control.pb.h"

namespace weir {

// `method` is a method of Control, or a whole name such as "/weir.proto.Control/Status".
// Unavailable means that no daemon answered.
absl::Status CallDaemon(const char* method, const google::protobuf::Message& request,
                        google::protobuf::Message& reply, absl::Duration limit = absl::Seconds(5));

// For a stream of replies. Each is put in `reply`, and then `each` is called; if that returns false
// the call ends, with success. So it does within 100 ms of `stop` returning true.
absl::Status StreamFromDaemon(const char* method, const google::protobuf::Message& request,
                              google::protobuf::Message& reply, const std::function<bool()>& each,
                              const std::function<bool()>& stop = nullptr);

}  // namespace weir

#endif  // WEIR_PROTO_CLIENT_H_
