// The cases of cl_cases. Each prints what it saw, and must print the same with and without weir.

#ifndef WEIR_TESTS_OPENCL_PROGRAMS_CASES_H_
#define WEIR_TESTS_OPENCL_PROGRAMS_CASES_H_

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "tests/opencl/programs/session.h"

namespace weir::test {

// The test holds the program at Begin, and releases it in Submitted.
class Case : public Session {
 public:
  // Several windows' worth.
  static constexpr cl_uint kBacklog = 600;

  void Begin() { Pause("? hold"); }

  // A place for the event of a command that must not start while the program is held.
  cl_event* Watch() { return &watched_.emplace_back(); }
  cl_event last() const { return watched_.back(); }

  // Steps in order, on a queue of either kind.
  void Backlog(cl_command_queue queue, cl_mem data, cl_uint count = kBacklog);

  void Submitted(const std::vector<cl_command_queue>& queues);

  // Ends a case that the driver has no means for.
  static bool Lacks(bool has);

 private:
  std::deque<cl_event> watched_;
};

using Cases = std::map<std::string, void (*)(Case&)>;

Cases CommandCases();
Cases EventCases();
Cases CommandBufferCases();

}  // namespace weir::test

#endif  // WEIR_TESTS_OPENCL_PROGRAMS_CASES_H_
