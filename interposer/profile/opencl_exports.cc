// Makes libweir.so export the part of the OpenCL dispatch table that the scheduler leaves alone.
// A layer would not do, since the CUDA toolkit's loader ignores layers.

#include "interposer/profile/opencl_calls.h"
#include "interposer/profile/opencl_shapes.h"

namespace weir::opencl {
namespace {

#define WEIR_DEFINE(symbol, shape) WEIR_ROW(symbol, decltype(&::symbol), shape) WEIR_EXPORT(symbol)
WEIR_OPENCL_OTHER_CORE(WEIR_DEFINE)

}  // namespace
}  // namespace weir::opencl
