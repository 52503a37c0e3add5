// Runs random command graphs, one for each seed from the first argument up to the second, and
// prints a digest of each. It checks every buffer against the same graph worked out on the host.
//
// A graph has queues of both kinds on every device, wait lists, barriers, markers, user events that
// are set late, blocking reads, and releases as early as OpenCL allows. Every command waits for the
// last one that used its buffers, so the result does not depend on timing.

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "tests/opencl/programs/session.h"

namespace weir::test {
namespace {

using Words = std::array<cl_uint, kWords>;

class Graph {
 public:
  Graph(const Session& session, uint32_t seed) : session_(session), random_(seed) {
    queues_.resize(1 + Below(5));
    for (cl_command_queue& queue : queues_) queue = NewQueue();
    buffers_.resize(2 + Below(5));
    for (Buffer& buffer : buffers_) buffer = NewBuffer();
  }

  int64_t Run() {
    for (size_t steps = 20 + Below(400); steps > 0; --steps) TakeStep();
    int64_t digest = 0;
    for (Buffer& buffer : buffers_) {
      digest ^= Verify(queues_[0], buffer);
      Drop(buffer);
    }
    for (cl_command_queue queue : queues_) {
      Check(clFinish(queue));
      Check(clReleaseCommandQueue(queue));
    }
    return digest;
  }

 private:
  struct Buffer {
    cl_mem memory = nullptr;
    cl_event last = nullptr;
    Words expected{};
  };

  size_t Below(size_t bound) { return random_() % bound; }

  cl_command_queue NewQueue() {
    const bool in_order = Below(2) == 0;
    return session_.NewQueue(in_order ? 0 : kOutOfOrder, Below(session_.devices.size()));
  }

  Buffer NewBuffer() {
    Buffer buffer{.memory = session_.NewBuffer()};
    std::iota(buffer.expected.begin(), buffer.expected.end(), 0);
    return buffer;
  }

  static void Drop(Buffer& buffer) {
    if (buffer.last != nullptr) Check(clReleaseEvent(buffer.last));
    Check(clReleaseMemObject(buffer.memory));
  }

  static void Used(Buffer& buffer, cl_event event) {
    Check(clRetainEvent(event));
    if (buffer.last != nullptr) Check(clReleaseEvent(buffer.last));
    buffer.last = event;
  }

  // Before anything that blocks, and before a release, which is undefined while one is unset.
  void SetUserEvents() {
    for (cl_event user : users_) {
      Check(clSetUserEventStatus(user, CL_COMPLETE));
      Check(clReleaseEvent(user));
    }
    users_.clear();
    for (cl_command_queue queue : queues_) Check(clFlush(queue));
  }

  int64_t Verify(cl_command_queue queue, const Buffer& buffer) {
    SetUserEvents();
    Words words{};
    const bool used = buffer.last != nullptr;
    Check(clEnqueueReadBuffer(queue, buffer.memory, CL_TRUE, 0, kBytes, words.data(), used ? 1 : 0,
                              used ? &buffer.last : nullptr, nullptr));
    Check(words == buffer.expected ? CL_SUCCESS : CL_INVALID_VALUE);
    return Digest(words);
  }

  void TakeStep() {
    cl_command_queue& queue = queues_[Below(queues_.size())];
    const size_t index = Below(buffers_.size());
    Buffer& into = buffers_[index];
    Buffer& from = buffers_[(index + 1 + Below(buffers_.size() - 1)) % buffers_.size()];
    const size_t dice = Below(100);
    if (dice < 2) {
      Verify(queue, into);
    } else if (dice < 5) {
      SetUserEvents();
      Drop(into);
      into = NewBuffer();
    } else if (dice < 7) {
      SetUserEvents();
      Check(clReleaseCommandQueue(queue));
      queue = NewQueue();
    } else if (dice < 11) {
      Check(clFlush(queue));
    } else {
      Enqueue(queue, into, from);
    }
  }

  void Enqueue(cl_command_queue queue, Buffer& into, Buffer& from) {
    const size_t dice = Below(20);
    const bool two_buffers = dice < 5;
    std::vector<cl_event> waits;
    if (into.last != nullptr) waits.push_back(into.last);
    if (two_buffers && from.last != nullptr) waits.push_back(from.last);
    if (Below(15) == 0) waits.push_back(users_.emplace_back(session_.NewUserEvent()));
    const auto count = static_cast<cl_uint>(waits.size());
    const cl_event* list = waits.empty() ? nullptr : waits.data();
    const auto k = static_cast<cl_uint>(random_());

    cl_event event = nullptr;
    if (dice < 4) {
      session_.Mix(queue, into.memory, from.memory, waits, &event);
      for (size_t i = 0; i < kWords; ++i)
        into.expected[i] = into.expected[i] * 33 + from.expected[i];
    } else if (dice < 5) {
      Check(clEnqueueCopyBuffer(queue, from.memory, into.memory, 0, 0, 16, count, list, &event));
      std::copy_n(from.expected.begin(), 4, into.expected.begin());
    } else if (dice < 6) {
      Check(clEnqueueFillBuffer(queue, into.memory, &k, sizeof k, 32, 8, count, list, &event));
      into.expected[8] = into.expected[9] = k;
    } else if (dice < 7) {
      Check(clEnqueueMarkerWithWaitList(queue, count, list, &event));
    } else {
      // Some of these are ordered by a barrier instead of by their own wait list.
      if (dice < 9) {
        Check(clEnqueueBarrierWithWaitList(queue, count, list, nullptr));
        waits.clear();
      }
      session_.Step(queue, into.memory, k, waits, &event);
      for (cl_uint& word : into.expected) word = word * 31 + k;
    }
    Used(into, event);
    if (two_buffers) Used(from, event);
    Check(clReleaseEvent(event));
  }

  const Session& session_;
  std::mt19937 random_;
  std::vector<cl_command_queue> queues_;
  std::vector<Buffer> buffers_;
  std::vector<cl_event> users_;
};

}  // namespace
}  // namespace weir::test

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const weir::test::Session session;
  weir::test::Pause("ready");
  for (uint32_t seed = std::stoul(argv[1]); seed < std::stoul(argv[2]); ++seed) {
    weir::test::Say("seed " + std::to_string(seed), weir::test::Graph(session, seed).Run());
  }
  weir::test::Pause("launches " + std::to_string(weir::test::launches));
}
