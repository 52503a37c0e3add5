// The profiler's side in a program. It owns the timing of launches and the log of calls.
//
// `weir profile` names libweir-profile.so in the environment. libweir.so loads it at the first
// hooked call (loader.cc), and from then on passes each call through the profiler's wrapper for
// that row (wrapper.h). A wrapper picks what to do by the row's shape, and asks libweir.so about
// contexts, streams and queues (host.h).
//
// The wrappers run on the program's threads, and write to a ring that `weir profile` reads. One
// thread collects times (pending_timings.h), and one watches CUDA's start gates
// (cuda_start_gate.h).

#ifndef WEIR_INTERPOSER_PROFILE_ABI_H_
#define WEIR_INTERPOSER_PROFILE_ABI_H_

namespace weir::profile {

// What `weir profile` puts in the program's environment.
inline constexpr char kLibraryVariable[] = "WEIR_PROFILE_LIBRARY";
inline constexpr char kRingVariable[] = "WEIR_PROFILE_RING";

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_ABI_H_
