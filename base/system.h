// Files, standard streams and sockets, with errors that are one line for the user. Any thread may
// call these. The interposer does not: it has nobody to tell.

#ifndef WEIR_BASE_SYSTEM_H_
#define WEIR_BASE_SYSTEM_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/socket.h"

#define WEIR_RETURN_IF_ERROR(expression) \
  if (absl::Status failure = (expression); !failure.ok()) return failure

namespace weir {

// "`what`: the cause in errno".
absl::Status SystemError(const std::string& what);

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t most = SIZE_MAX);
// The rest of an open file. `name` is for errors.
absl::StatusOr<std::string> ReadAll(const Fd& file, const std::string& name,
                                    size_t most = SIZE_MAX);
absl::Status WriteFile(const std::string& path, const std::string& content);
// For before a long piece of work. It leaves the file as it is.
absl::Status CheckWritable(const std::string& path);

// A file of the tree that this program is installed in, such as "lib/weir/libweir.so".
std::string InstalledFile(const std::string& path);

// Writes "weir: `message`" as one line on stderr. The message may hold untrusted text.
void Say(absl::string_view message);
// Writes to stdout at once, and exits if it cannot.
void Print(const std::string& text);

absl::StatusOr<sockaddr_un> SocketAddress(const std::string& path);
// As TryConnect. Unavailable means that nothing listens there.
absl::StatusOr<Fd> Connect(const std::string& path);

}  // namespace weir

#endif  // WEIR_BASE_SYSTEM_H_
