// Runs its arguments as lines of steps: those of tests/cuda/programs/cuda_steps.cc, and a few more.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <span>

#include "tests/cuda/kernels.h"
#include "tests/cuda/programs/driver.h"
#include "tests/cuda/programs/script.h"

namespace weir::test {
namespace {

template <class Function>
Function Find(const char* name) {
  return reinterpret_cast<Function>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

// The `step` kernel, under the name in KERNEL_NAME.
CUfunction Load(bool from_library) {
  const char* given = std::getenv("KERNEL_NAME");
  const std::string name = given != nullptr ? given : "_ZN4demo4stepIfEEvPT_jj";
  auto* text = new std::string(kPtx);
  text->replace(text->find("step("), 4, name);
  if (from_library) {
    CUlibrary library = nullptr;
    CUkernel kernel = nullptr;
    Check(Find<decltype(&cuLibraryLoadData)>("cuLibraryLoadData")(&library, text->c_str(), nullptr,
                                                                  nullptr, 0, nullptr, nullptr, 0),
          "cuLibraryLoadData");
    Check(Find<decltype(&cuLibraryGetKernel)>("cuLibraryGetKernel")(&kernel, library, name.c_str()),
          "cuLibraryGetKernel");
    return reinterpret_cast<CUfunction>(kernel);
  }
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CU(cuModuleLoadData(&module, text->c_str()));
  CU(cuModuleGetFunction(&function, module, name.c_str()));
  return function;
}

// sized STREAM module|library plain|ex MICROS: loads a kernel, and launches it with known sizes.
void LaunchSized(const Words& words) {
  CUdeviceptr tally = 0;
  CU(cuMemAlloc(&tally, sizeof(Tally)));
  uint32_t micros = std::stoi(words.at(4));
  void* arguments[] = {&tally, &micros, &micros};
  CUfunction function = Load(words[2] == "library");
  const CUlaunchConfig config{4, 3, 2, 8, 5, 1, 1024, StreamNamed(words[1]), nullptr, 0};
  if (words[3] == "ex") return CU(cuLaunchKernelEx(&config, function, arguments, nullptr));
  CU(cuLaunchKernel(function, 4, 3, 2, 8, 5, 1, 1024, config.hStream, arguments, nullptr));
}

void AddSteps(Script& script) {
  script.steps["sized"] = LaunchSized;
  script.steps["raise"] = [&script](const Words& words) { script.questions.at("raise")(words); };
  // tell QUESTION ARG...
  script.steps["tell"] = [&script](const Words& words) {
    std::puts(script.questions.at(words.at(1))({words.begin() + 1, words.end()}).c_str());
    std::fflush(stdout);
  };
  // Prints the pid, and waits for a line.
  script.steps["stand"] = [](const Words&) {
    std::printf("%d\n", getpid());
    std::fflush(stdout);
    std::getchar();
  };
  // Both processes go on, the child first. The driver is loaded by then, but not initialized.
  script.steps["fork"] = [](const Words&) {
    driver();
    if (fork() != 0) wait(nullptr);
  };
  script.steps["fork-and-exit"] = [](const Words&) {
    if (fork() == 0) std::exit(0);
    wait(nullptr);
  };
  script.steps["_exit"] = [](const Words&) { _exit(0); };
}

}  // namespace
}  // namespace weir::test

int main(int argc, char** argv) {
  weir::test::Script& script = weir::test::CudaScript();
  weir::test::AddSteps(script);
  for (const char* line : std::span(argv + 1, argc - 1)) weir::test::Perform(script, line);
}
