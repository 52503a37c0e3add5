#include "cli/preload.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/environment.h"
#include "base/system.h"

namespace weir::cli {
namespace {

namespace fs = std::filesystem;

// The dynamic loader splits LD_PRELOAD at spaces and colons, expands `$`, and has no quoting. Such
// a path is reached through a link, in a folder that only this user can write.
absl::StatusOr<std::string> PreloadablePath(const fs::path& library) {
  if (library.native().find_first_of(" :$") == std::string::npos) return library.native();
  const std::string folder = absl::StrCat("/tmp/weir-preload-", geteuid());
  if (mkdir(folder.c_str(), 0755) == 0) chmod(folder.c_str(), 0755);
  struct stat found{};
  if (lstat(folder.c_str(), &found) != 0) return SystemError("cannot make " + folder);
  if (!S_ISDIR(found.st_mode) || found.st_uid != geteuid() || (found.st_mode & 022) != 0) {
    return absl::PermissionDeniedError(folder + " is not this user's own folder");
  }
  std::string link = absl::StrCat(folder, "/libweir-", absl::Hex(hash_value(library)), ".so");
  if (symlink(library.c_str(), link.c_str()) != 0 && errno != EEXIST) {
    return SystemError("cannot make " + link);
  }
  return link;
}

}  // namespace

absl::Status PreloadInterposer() {
  const fs::path library = InstalledFile("lib/weir/libweir.so");
  if (access(library.c_str(), R_OK) != 0) return SystemError("cannot read " + library.native());
  const absl::StatusOr<std::string> path = PreloadablePath(library);
  if (!path.ok()) return path.status();
  const std::string before = Variable("LD_PRELOAD");
  const std::vector<std::string> loaded = absl::StrSplit(before, absl::ByAnyChar(" :"));
  if (std::ranges::count(loaded, *path) == 0) {
    // A sanitizer's runtime insists on coming first.
    setenv("LD_PRELOAD", (before.empty() ? *path : before + ":" + *path).c_str(), 1);
  }
  // The interposer asks for this itself, but not where the program has defaults of its own. The
  // user's options come later, and so win.
  constexpr char kAnyOrder[] = "verify_asan_link_order=0";
  const std::string options = Variable("ASAN_OPTIONS");
  if (!options.starts_with(kAnyOrder)) {
    setenv("ASAN_OPTIONS", absl::StrCat(kAnyOrder, options.empty() ? "" : ":", options).c_str(), 1);
  }
  return absl::OkStatus();
}

}  // namespace weir::cli
