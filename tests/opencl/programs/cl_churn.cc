// For each line of input, makes and drops as many queues as the first argument says, with as many
// launches on each as the second says. After one more line it gives its heap bytes and threads.

#include <malloc.h>

#include <cstdio>
#include <filesystem>
#include <iterator>
#include <string>

#include "tests/opencl/programs/session.h"

// A sanitizer's allocator is not the one that mallinfo2 describes.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

int main(int argc, char** argv) {
  using weir::test::Check;
  if (argc != 3) return 2;
  const int queues = std::stoi(argv[1]);
  const int launches = std::stoi(argv[2]);
  const weir::test::Session session;
  weir::test::Say("ready");
  while (std::getchar() != EOF) {
    for (int i = 0; i < queues; ++i) {
      cl_command_queue queue = session.NewQueue(i % 4 == 0 ? weir::test::kOutOfOrder : 0);
      cl_mem data = session.NewBuffer();
      for (int k = 0; k < launches; ++k) session.Step(queue, data, k);
      Check(clReleaseMemObject(data));
      // Every other queue is dropped with its work pending.
      if (i % 2 == 1) Check(clFinish(queue));
      Check(clReleaseCommandQueue(queue));
    }
    weir::test::Pause("done");
    const size_t heap = __sanitizer_get_current_allocated_bytes != nullptr
                            ? __sanitizer_get_current_allocated_bytes()
                            : mallinfo().uordblks + mallinfo().hblkhd;
    const auto threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    weir::test::Say(std::to_string(heap), threads);
  }
}
