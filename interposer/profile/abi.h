// The profiler. `weir profile` names libweir-profile.so in the environment; libweir.so loads it at
// the first hooked call, and from then on passes each call through the profiler's tap for that row.
// The taps run on the program's threads, and write to a ring that `weir profile` reads.
//
// This file is where the two libraries meet.

#ifndef WEIR_INTERPOSER_PROFILE_ABI_H_
#define WEIR_INTERPOSER_PROFILE_ABI_H_

namespace weir::profile {

inline constexpr char kLibraryVariable[] = "WEIR_PROFILE_LIBRARY";
inline constexpr char kRingVariable[] = "WEIR_PROFILE_RING";

// What the profiler needs of libweir.so.
struct Host {
  // The driver's function of this name, or null.
  void* (*find)(const char* name);
  // The hook for a function that libweir.so exports, or else `function` itself.
  void* (*wrap)(const char* name, void* function);
};

// Returns the tap for a row, or null.
using Entry = void* (*)(const Host* host, const char* name);
inline constexpr char kEntry[] = "weir_profile_tap_1";

}  // namespace weir::profile

#endif  // WEIR_INTERPOSER_PROFILE_ABI_H_
