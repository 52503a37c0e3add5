// The interposer's side of weir.h. It runs on the program's threads, and only leaves notes for the
// reporter. A process that has not joined does not join for a hint.

#include "base/clock.h"
#include "interposer/hints/weir.h"
#include "interposer/hook/guest.h"
#include "interposer/tenant/notes.h"

namespace weir {
namespace {

int SetTerm(const char* name, const char* value) {
  if (Inert()) return 0;
  return name != nullptr && Notes::Get().SetTerm(name, value != nullptr ? value : "") ? 0 : -1;
}

uint64_t BeginRequest(double deadline_ms) {
  if (Inert()) return 0;
  return Notes::Get().BeginRequest(
      deadline_ms > 0 ? MonotonicNow() + absl::Milliseconds(deadline_ms) : absl::InfiniteFuture());
}

void EndRequest(uint64_t request) {
  if (!Inert()) Notes::Get().EndRequest(request);
}

}  // namespace
}  // namespace weir

extern "C" constinit const weir_hints weir_hints_1 = {weir::SetTerm, weir::BeginRequest,
                                                      weir::EndRequest};
