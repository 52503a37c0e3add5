// An OpenCL program that a test drives line by line. It answers each line with one.
//
//   launch N     enqueues N kernels                  replay N   enqueues a command buffer N times
//   stop         enqueues a command that runs until `go`
//   await        enqueues a kernel behind a user event, which `set` completes
//   reached      waits until a `stop` is running     started    how many commands have started
//   finish       the digest of the results           exit N     exits at once, with that status
//   read         the same through a blocking read on a second queue, which waits on the first
//   pulse        from now on is busy for 10 ms and idle for 10 ms, by turns
//
// The arguments are the index of the device, and `out-of-order`.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <semaphore>
#include <string>
#include <thread>
#include <vector>

#include "tests/opencl/programs/session.h"

namespace weir::test {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

std::counting_semaphore<> reached(0);
std::counting_semaphore<> go(0);

[[noreturn]] void Pulse(const Session& session, cl_command_queue queue, cl_mem data) {
  while (true) {
    // A sleeping command is busy without taking a core from the program under test.
    if (session.RunsOnHost()) {
      Session::RunOnHost(
          queue, [](void*) { std::this_thread::sleep_for(milliseconds(10)); }, nullptr);
    } else {
      const auto end = steady_clock::now() + milliseconds(10);
      while (steady_clock::now() < end) session.Step(queue, data, 1);
    }
    Check(clFinish(queue));
    std::this_thread::sleep_for(milliseconds(10));
  }
}

int Main(size_t device, bool in_order) {
  const Session session;
  cl_command_queue queue = session.NewQueue(in_order ? 0 : kOutOfOrder, device);
  cl_mem data = session.NewBuffer();
  cl_event user = session.NewUserEvent();
  cl_command_buffer_khr recorded = nullptr;
  std::vector<cl_event> events;
  Say("ready");

  char line[64];
  while (std::fgets(line, sizeof line, stdin) != nullptr) {
    char word[sizeof line] = "";
    int count = 0;
    std::sscanf(line, "%s %d", word, &count);
    const std::string verb = word;
    std::string answer = "ok";
    if (verb == "launch") {
      for (int i = 0; i < count; ++i) {
        const std::vector waits(events.end() - (in_order || events.empty() ? 0 : 1), events.end());
        session.Step(queue, data, i, waits, &events.emplace_back());
      }
    } else if (verb == "replay") {
      if (recorded == nullptr) recorded = session.Record({&queue, 1}, data, kSimultaneousUse);
      for (int i = 0; i < count; ++i) {
        Check(WEIR_EXTENSION(session, clEnqueueCommandBufferKHR)(0, nullptr, recorded, 0, nullptr,
                                                                 &events.emplace_back()));
      }
    } else if (verb == "stop") {
      Session::RunOnHost(
          queue, [](void*) { reached.release(), go.acquire(); }, &events.emplace_back());
    } else if (verb == "reached") {
      reached.acquire();
    } else if (verb == "go") {
      go.release();
    } else if (verb == "await") {
      session.Step(queue, data, 5, {&user, 1}, &events.emplace_back());
    } else if (verb == "set") {
      Check(clSetUserEventStatus(user, CL_COMPLETE));
    } else if (verb == "started") {
      answer = std::to_string(Started(events));
    } else if (verb == "finish") {
      Check(clFinish(queue));
      answer = std::to_string(Session::Read(queue, data));
    } else if (verb == "read") {
      std::vector<cl_uint> words(kWords);
      Check(clEnqueueReadBuffer(session.NewQueue(0, device), data, CL_TRUE, 0, kBytes, words.data(),
                                1, &events.back(), nullptr));
      answer = std::to_string(Digest(words));
    } else if (verb == "exit") {
      std::exit(count);
    } else if (verb == "pulse") {
      Say(answer);
      Pulse(session, queue, data);
    } else {
      return 2;
    }
    Check(clFlush(queue));
    Say(answer);
  }
  return 0;
}

}  // namespace
}  // namespace weir::test

int main(int argc, char** argv) {
  return weir::test::Main(argc > 1 ? std::stoul(argv[1]) : 0, argc < 3);
}
