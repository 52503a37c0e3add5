// Modules, and the CPU twins of the kernels in ../kernels.h and of `weir demo`'s.

#include "tests/cuda/kernels.h"

#include <unistd.h>

#include <span>
#include <string_view>

#include "tests/cuda/fake/state.h"

namespace weir::fake {
namespace {

using test::Tally;

Tally* TallyAt(void* argument) {
  return reinterpret_cast<Tally*>(Mapped(*static_cast<CUdeviceptr*>(argument), sizeof(Tally)));
}

Work Step(void** arguments) {
  return [tally = TallyAt(arguments[0]), value = *static_cast<uint32_t*>(arguments[1]),
          micros = *static_cast<uint32_t*>(arguments[2])] {
    ++tally->started;
    if (micros > 0) usleep(micros);
    tally->digest = test::Digest(tally->digest, value);
    ++tally->finished;
  };
}

Work Meet(void** arguments) {
  return [mine = TallyAt(arguments[0]), theirs = TallyAt(arguments[1])] {
    uint32_t count = 0;
    for (mine->started = ++count; theirs->started == 0; mine->started = ++count) usleep(500);
    mine->digest = count;
    mine->finished = 1;
  };
}

Work Churn(void** arguments) {
  const auto word = [&](int index) { return *static_cast<uint32_t*>(arguments[index]); };
  char* cells = Mapped(*static_cast<CUdeviceptr*>(arguments[0]), word(1) * sizeof(uint32_t));
  return [all = std::span(reinterpret_cast<uint32_t*>(cells), word(1)), rounds = word(2),
          increment = word(3)] {
    for (uint32_t& cell : all) {
      for (uint32_t round = 0; round < rounds; ++round) cell = cell * 1664525 + increment;
    }
  };
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return Api([&] {
    constexpr std::string_view kEntry = ".entry ";
    const auto module = std::make_shared<Module>(CurrentContext());
    std::string_view text = static_cast<const char*>(image);
    for (size_t at = 0; (at = text.find(kEntry)) != std::string_view::npos;) {
      text.remove_prefix(at + kEntry.size());
      module->entries.emplace(text.substr(0, text.find('(')));
    }
    Require(!module->entries.empty(), CUDA_ERROR_INVALID_IMAGE);
    *handle = state().modules.Add(module);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return Api([&] {
    const auto module = state().modules[handle];
    const std::string entry = name;
    Require(module->entries.contains(entry), CUDA_ERROR_NOT_FOUND);
    const std::map<std::string, Work (*)(void**)> twins = {
        {"step", Step}, {"meet", Meet}, {"churn", Churn}};
    Require(twins.contains(entry), CUDA_ERROR_NOT_SUPPORTED);
    *function = state().functions.Add(std::make_shared<Function>(module->context, twins.at(entry)));
  });
}

}  // extern "C"
}  // namespace weir::fake
