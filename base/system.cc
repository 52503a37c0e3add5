#include "base/system.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace weir {

absl::Status SystemError(const std::string& what) {
  const int cause = errno;
  return {absl::ErrnoToStatusCode(cause), absl::StrCat(what, ": ", std::strerror(cause))};
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t most) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return SystemError("cannot read " + path);
  return ReadAll(file, path, most);
}

absl::StatusOr<std::string> ReadAll(const Fd& file, const std::string& name, size_t most) {
  std::string content;
  char block[4096];
  while (const ssize_t size = read(file.get(), block, sizeof block)) {
    if (size < 0) return SystemError("cannot read " + name);
    content.append(block, size);
    if (content.size() > most) {
      return absl::InvalidArgumentError(absl::StrCat(name, " is larger than ", most >> 10, " KiB"));
    }
  }
  return content;
}

absl::Status WriteFile(const std::string& path, const std::string& content) {
  std::ofstream file(path, std::ios::binary);
  file << content << std::flush;
  return file ? absl::OkStatus() : SystemError("cannot write " + path);
}

absl::Status CheckWritable(const std::string& path) {
  std::error_code ignored;
  const bool existed = std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
  if (!std::ofstream(path, std::ios::app)) return SystemError("cannot write " + path);
  if (!existed) unlink(path.c_str());
  return absl::OkStatus();
}

std::string InstalledFile(const std::string& path) {
  std::error_code ignored;
  // This program is bin/weir.
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() /
         path;
}

void Say(absl::string_view message) {
  std::fprintf(stderr, "weir: %s\n", Printable(message).c_str());
}

void Print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    Say(SystemError("cannot write the output").message());
    std::exit(1);
  }
}

absl::StatusOr<sockaddr_un> SocketAddress(const std::string& path) {
  if (const std::optional<sockaddr_un> address = UnixAddress(path)) return *address;
  return absl::InvalidArgumentError(absl::StrCat("the socket path ", path, " is too long: at most ",
                                                 sizeof(sockaddr_un::sun_path) - 1, " bytes"));
}

absl::StatusOr<Fd> Connect(const std::string& path) {
  WEIR_RETURN_IF_ERROR(SocketAddress(path).status());
  Fd connection = TryConnect(path);
  if (!connection) return absl::UnavailableError(SystemError("no daemon at " + path).message());
  return connection;
}

}  // namespace weir
