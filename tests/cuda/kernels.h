// The test kernels. A real driver compiles the PTX; the fake knows each by name and runs its twin
// on the CPU (fake/kernels.cc). Both write only to a Tally in pinned host memory, so that a program
// sees what has run without asking the driver or weir.

#ifndef WEIR_TESTS_CUDA_KERNELS_H_
#define WEIR_TESTS_CUDA_KERNELS_H_

#include <atomic>
#include <cstdint>

namespace weir::test {

struct Tally {
  std::atomic<uint32_t> started;
  std::atomic<uint32_t> finished;
  std::atomic<uint32_t> digest;
};

// What `step` does to the digest. A lost, repeated or reordered step changes the result.
constexpr uint32_t Digest(uint32_t digest, uint32_t value) { return digest * 31 + value; }

// step(Tally* tally, uint32_t value, uint32_t micros) takes that long, and digests the value.
//
// meet(Tally* mine, Tally* theirs) counts `mine->started` up from 1, until `theirs->started` is not
// zero. It then leaves its own count in the digest.
inline constexpr char kPtx[] = R"(
.version 7.0
.target sm_75
.address_size 64

.visible .entry step(.param .u64 tally, .param .u32 value, .param .u32 micros) {
  .reg .pred %early;
  .reg .u32 %count, %value, %micros;
  .reg .u64 %tally, %now, %end;
  ld.param.u64 %tally, [tally];
  ld.param.u32 %value, [value];
  ld.param.u32 %micros, [micros];
  ld.volatile.u32 %count, [%tally];
  add.u32 %count, %count, 1;
  st.volatile.u32 [%tally], %count;
  mov.u64 %now, %globaltimer;
  mad.wide.u32 %end, %micros, 1000, %now;
spin:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %end;
  @%early bra spin;
  ld.volatile.u32 %count, [%tally+8];
  mad.lo.u32 %count, %count, 31, %value;
  st.volatile.u32 [%tally+8], %count;
  membar.sys;
  ld.volatile.u32 %count, [%tally+4];
  add.u32 %count, %count, 1;
  st.volatile.u32 [%tally+4], %count;
  membar.sys;
  ret;
}

.visible .entry meet(.param .u64 mine, .param .u64 theirs) {
  .reg .pred %alone;
  .reg .u32 %count, %seen;
  .reg .u64 %mine, %theirs;
  ld.param.u64 %mine, [mine];
  ld.param.u64 %theirs, [theirs];
  mov.u32 %count, 0;
beat:
  add.u32 %count, %count, 1;
  st.volatile.u32 [%mine], %count;
  membar.sys;
  ld.volatile.u32 %seen, [%theirs];
  setp.eq.u32 %alone, %seen, 0;
  @%alone bra beat;
  st.volatile.u32 [%mine+8], %count;
  membar.sys;
  mov.u32 %count, 1;
  st.volatile.u32 [%mine+4], %count;
  membar.sys;
  ret;
}
)";

}  // namespace weir::test

#endif  // WEIR_TESTS_CUDA_KERNELS_H_
