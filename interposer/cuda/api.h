// NVIDIA's header, in the form that declares every version and variant of each function under its
// own symbol name.

#ifndef WEIR_INTERPOSER_CUDA_API_H_
#define WEIR_INTERPOSER_CUDA_API_H_

#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>  // IWYU pragma: export
#undef cuGetProcAddress_v2

#endif  // WEIR_INTERPOSER_CUDA_API_H_
