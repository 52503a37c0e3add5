// A scripted CUDA program (tests/cuda/programs/script.h) that also does to itself what real hosts
// do. The first four are questions, so they run on the main thread.
//
//   fork exit|_exit|exec|launch|stay   answers with the child's exit status, or for the last two
//                                      with its pid, once `launch` has run a kernel
//   exec                               becomes a fresh copy of itself, which answers
//   close-descriptors                  closes all but the standard ones, and reuses the numbers
//   descriptors-intact                 whether those that it reused are still its own, and unused
//   at-exit STEP,STEP...               runs these in an exit handler
//   exit-on-sigterm STATUS             calls exit from a signal handler
//   load PATH [global], unload         dlopen and dlclose

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "tests/cuda/programs/driver.h"
#include "tests/cuda/programs/script.h"

namespace weir::test {
namespace {

constexpr int kChildStatus = 7;
constexpr int kReused = 64;

std::string Fork(const Words& words) {
  const std::string& then = words.at(1);
  int ready[2];
  if (pipe(ready) != 0) Die("pipe");
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, then == "stay" ? 0 : SIGKILL);
    if (then == "exit") std::exit(kChildStatus);
    if (then == "_exit") _exit(kChildStatus);
    if (then == "exec") execl("/bin/sh", "sh", "-c", "exit 7", nullptr);
    if (then == "launch") Perform(CudaScript(), "primary main 0; launch null work 3; sync");
    close(ready[1]);
    sleep(120);
    _exit(0);
  }
  close(ready[1]);
  char none = 0;
  if (read(ready[0], &none, 1) != 0) Die("read");
  close(ready[0]);
  if (then == "launch" || then == "stay") return std::to_string(child);
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? std::to_string(WEXITSTATUS(status)) : "killed";
}

std::string CloseDescriptors(const Words&) {
  close_range(3, ~0U, 0);
  const int file = open(P_tmpdir, O_TMPFILE | O_RDWR, 0600);
  for (int i = 1; i < kReused; ++i) dup2(file, file + i);
  return file == 3 ? "ok" : "descriptor 3 is taken";
}

std::string DescriptorsIntact(const Words&) {
  for (int descriptor = 3; descriptor < 3 + kReused; ++descriptor) {
    struct stat file{};
    if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size != 0) return "no";
  }
  return "yes";
}

void AtExit(const Words& words) {
  auto* line = new std::string;
  for (size_t i = 1; i < words.size(); ++i) *line += words[i] + " ";
  std::ranges::replace(*line, ',', ';');
  on_exit(
      [](int, void* steps) {
        Perform(CudaScript(), *static_cast<std::string*>(steps));
        std::printf("at exit: %s\n", CudaScript().questions.at("peek")({"", "work"}).c_str());
        delete static_cast<std::string*>(steps);
      },
      line);
}

void ExitOnSigterm(const Words& words) {
  static const int status = std::stoi(words.at(1));
  // Unsafe, and common.
  std::signal(SIGTERM, [](int) { std::exit(status); });  // NOLINT(bugprone-signal-handler)
}

}  // namespace
}  // namespace weir::test

int main(int count, char** arguments) {
  namespace test = weir::test;
  using test::Words;
  static void* plugin = nullptr;
  if (count > 1) {
    std::puts("fresh");
    std::fflush(stdout);
  }
  test::Script& script = test::CudaScript();
  script.questions["fork"] = test::Fork;
  script.questions["exec"] = [arguments](const Words&) {
    execl(arguments[0], arguments[0], "again", nullptr);
    return "exec failed";
  };
  script.questions["close-descriptors"] = test::CloseDescriptors;
  script.questions["descriptors-intact"] = test::DescriptorsIntact;
  script.steps["at-exit"] = test::AtExit;
  script.steps["exit-on-sigterm"] = test::ExitOnSigterm;
  script.steps["load"] = [](const Words& w) {
    plugin = dlopen(w.at(1).c_str(), RTLD_LAZY | (w.size() > 2 ? RTLD_GLOBAL : RTLD_LOCAL));
    if (plugin == nullptr) test::Die(dlerror());
  };
  script.steps["unload"] = [](const Words&) { dlclose(plugin); };
  test::Serve(script);
}
