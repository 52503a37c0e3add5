// The command line's way to the daemon. Each call makes its own connection, and has a time limit.

#ifndef WEIR_SCHEDULER_CLI_CLIENT_H_
#define WEIR_SCHEDULER_CLI_CLIENT_H_

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/control.pb.h"

namespace weir {

// Calls a method of the Control service, by its name. Unavailable means that no daemon answered.
absl::Status CallDaemon(const char* method, const google::protobuf::Message& request,
                        google::protobuf::Message& reply, absl::Duration limit = absl::Seconds(5));

}  // namespace weir

#endif  // WEIR_SCHEDULER_CLI_CLIENT_H_
