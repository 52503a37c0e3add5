// Makes libweir.so export the part of the OpenCL dispatch table that the scheduler leaves alone.
// A layer would not do, since the CUDA toolkit's loader ignores layers.

#include <algorithm>
#include <string_view>

#include "interposer/opencl/calls.h"
#include "interposer/profile/forwards.h"
#include "interposer/profile/opencl_calls.h"

namespace weir::profile::opencl {
namespace {

#define WEIR_NAME(name, ...) #name,
constexpr std::string_view kScheduled[] = {WEIR_OPENCL_CORE(WEIR_NAME)};

// Where the scheduler has a row, its symbol overrides the weak one here, and this row is blank.
template <class Row>
constexpr auto Parts() {
  struct {
    const char* name = "";
    typename Row::Function linked = nullptr;
    void* (*wrap)(void*) = nullptr;
  } parts;
  if constexpr (std::ranges::count(kScheduled, Row::kName) == 0) {
    parts = {Row::kName, &Hook<Row>::Linked, &Hook<Row>::Wrap};
  }
  return parts;
}

#define WEIR_DEFINE(symbol)                                                                 \
  WEIR_ROW(symbol, decltype(&::symbol), Forwards)                                           \
  WEIR_EXPORT_AS(symbol, ".weak", Parts<row_##symbol>().name, Parts<row_##symbol>().linked, \
                 Parts<row_##symbol>().wrap)
WEIR_OPENCL_DISPATCH(WEIR_DEFINE)

}  // namespace
}  // namespace weir::profile::opencl
