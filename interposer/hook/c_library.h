// LD_PRELOAD reaches every child of a job, whatever C library it was built for. weir is built for
// glibc and schedules only there, but libweir.so must load into a musl program too, and forward.
//
// musl refuses to start a program if a preloaded library has a strong reference that it cannot
// resolve, or needs glibc's loader by name. c_library.cc makes those references weak, and
// tests/loading/test_other_systems.py fails on any that is not.

#ifndef WEIR_INTERPOSER_HOOK_C_LIBRARY_H_
#define WEIR_INTERPOSER_HOOK_C_LIBRARY_H_

#include <link.h>

// Only glibc's loader defines it. The layers that imitate glibc on musl do not.
#pragma weak _r_debug

namespace weir {

[[gnu::always_inline]] inline bool OnGlibc() { return &_r_debug != nullptr; }

}  // namespace weir

#endif  // WEIR_INTERPOSER_HOOK_C_LIBRARY_H_
