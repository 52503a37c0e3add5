// For the files that are compiled twice. With CUDA_API_PER_THREAD_DEFAULT_STREAM, cuda.h renames
// their functions to the per-thread variants.

#ifndef WEIR_TESTS_CUDA_FAKE_VARIANT_H_
#define WEIR_TESTS_CUDA_FAKE_VARIANT_H_

#include "tests/cuda/fake/state.h"

namespace weir::fake {

static std::shared_ptr<Stream> StreamOf(CUstream handle) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  return FindStream(handle, true);
#else
  return FindStream(handle, false);
#endif
}

}  // namespace weir::fake

#endif  // WEIR_TESTS_CUDA_FAKE_VARIANT_H_
