// Runs the cases that are named as arguments. A line that starts with `?` waits for an answer.

#include <utility>

#include "tests/opencl/programs/cases.h"

namespace weir::test {

void Case::Backlog(cl_command_queue queue, cl_mem data, cl_uint count) {
  cl_event before = nullptr;
  for (cl_uint k = 0; k < count; ++k) {
    Step(queue, data, k, {&before, before != nullptr ? 1U : 0U}, Watch());
    before = last();
  }
}

void Case::Submitted(const std::vector<cl_command_queue>& queues) {
  for (cl_command_queue queue : queues) Check(clFlush(queue));
  Pause("? wait");
  const std::vector<cl_event> events(watched_.begin(), watched_.end());
  Pause("? release " + std::to_string(Started(events)) + " " + std::to_string(events.size()));
  watched_.clear();
}

bool Case::Lacks(bool has) {
  if (!has) Say("unsupported");
  return !has;
}

}  // namespace weir::test

int main(int argc, char** argv) {
  using weir::test::Say;
  weir::test::Cases cases = weir::test::CommandCases();
  cases.merge(weir::test::EventCases());
  cases.merge(weir::test::CommandBufferCases());
  weir::test::Case current;
  Say("ready");
  for (const char* name : std::span(argv + 1, argc - 1)) {
    cases.at(name)(current);
    Say("end");
  }
  weir::test::Pause("launches " + std::to_string(weir::test::launches));
}
