#include "cli/sandbox/workload/device.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace weir::workload {
namespace {

// Drivers print to stdout, so it is taken from them before any is loaded.
const int kReplies = [] {
  const int replies = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return replies;
}();

}  // namespace

void Reply(std::initializer_list<std::string> fields) {
  std::string line;
  for (std::string field : fields) {
    std::ranges::replace_if(field, [](char c) { return c == '\t' || c == '\n'; }, ' ');
    line += field + '\t';
  }
  line.back() = '\n';
  if (dprintf(kReplies, "%s", line.c_str()) < 0) std::_Exit(1);
}

void Fail(const std::string& why) {
  Reply({"error", why});
  std::_Exit(1);
}

Library::Library(const char* name) : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) error_ = dlerror();
}

std::string Library::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

void* Library::Find(const char* symbol) const {
  if (handle_ == nullptr) Fail(error_);
  void* function = dlsym(handle_, symbol);
  if (function == nullptr) Fail(path() + " has no " + symbol);
  return function;
}

}  // namespace weir::workload
