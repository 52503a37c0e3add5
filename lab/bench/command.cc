#include <memory>

#include "base/environment.h"
#include "base/subprocess.h"
#include "base/system.h"
#include "lab/commands.h"

namespace weir::lab {
namespace {

// It runs in the python3 on PATH, which must have PyTorch.
absl::Status Bench(Words words) {
  const std::string modules = Variable("PYTHONPATH");
  const std::string own = InstalledFile("share/weir");
  setenv("PYTHONPATH", (modules.empty() ? own : own + ":" + modules).c_str(), 1);
  setenv("PYTHONSAFEPATH", "1", 1);
  words.insert(words.begin(),
               {"python3", "-B", "-m", "bench", "--weir", InstalledFile("bin/weir")});
  Exec(words);
}

}  // namespace

Command BenchCommand() {
  const auto words = std::make_shared<Words>();
  return {.name = "bench",
          .help = "Measure latency and throughput, with and without weir",
          .program = &*words,
          .passes_through = true,
          .run = [words] { return Bench(*words); }};
}

}  // namespace weir::lab
