// weir-list-gpus prints a line for each GPU that NVIDIA's driver lists: its id, its memory in bytes
// and its name, with a tab between. scanner.h says why this is a program of its own.

#include <cinttypes>
#include <cstdio>

#include "base/nvml.h"

int main() {
  namespace nvml = weir::nvml;
  if (!nvml::IsInstalled()) return 0;
  nvml::Result result = nvml::Call("nvmlInit_v2");
  if (result == nvml::kSuccess) {
    for (const nvml::Gpu& gpu : nvml::ListGpus(result)) {
      std::printf("%s\t%" PRIu64 "\t%s\n", gpu.id.c_str(), gpu.memory_bytes, gpu.name.c_str());
    }
  }
  if (result == nvml::kSuccess || result == nvml::kDriverNotLoaded) return 0;
  std::fprintf(stderr, "weir: NVML cannot list every GPU: %s\n", nvml::Describe(result).c_str());
  return 1;
}
