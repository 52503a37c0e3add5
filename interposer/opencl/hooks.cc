// Turns the rows of calls.h into the three ways in: exported symbols, extension pointers, and the
// table of a standard layer.

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "interposer/hook/hook.h"
#include "interposer/opencl/api.h"
#include "interposer/opencl/calls.h"
#include "interposer/opencl/memory_shapes.h"
#include "interposer/opencl/shapes.h"
#include "interposer/tenant/tenant.h"

// After api.h, which says which versions to declare.
#include <CL/cl_layer.h>

namespace weir::opencl {
namespace {

#define WEIR_DECLARE(name, ...) WEIR_ROW(name, decltype(&::name), __VA_ARGS__)
WEIR_OPENCL_CORE(WEIR_DECLARE)
WEIR_OPENCL_EXTENSIONS(WEIR_DECLARE)

#define WEIR_DEFINE(name, ...) WEIR_EXPORT(name)
WEIR_OPENCL_CORE(WEIR_DEFINE)

#define WEIR_ENTRY(name, ...) {#name, &Hook<row_##name>::Wrap},
constexpr Export kByName[] = {WEIR_OPENCL_CORE(WEIR_ENTRY) WEIR_OPENCL_EXTENSIONS(WEIR_ENTRY)};

template <class Row, class Function>
void WrapInPlace(Function& entry) {
  entry = reinterpret_cast<Function>(Hook<Row>::Wrap(reinterpret_cast<void*>(entry)));
}

}  // namespace

void* WrapExtension(const char* name, void* function) {
  if (function == nullptr || name == nullptr) return function;
  const std::string_view wanted = name;
  for (const Export& hook : kByName) {
    if (hook.name == wanted) return hook.wrap(function);
  }
  if (wanted.starts_with("clEnqueue")) Tenant::NoteUnknownCall(wanted);
  return function;
}

extern "C" cl_int clGetLayerInfo(cl_layer_info name, size_t size, void* value, size_t* size_out) {
  static constexpr cl_layer_api_version kVersion = CL_LAYER_API_VERSION_100;
  static constexpr char kName[] = "weir";
  if (name == CL_LAYER_API_VERSION)
    return Answer(&kVersion, sizeof kVersion, size, value, size_out);
  if (name == CL_LAYER_NAME) return Answer(kName, sizeof kName, size, value, size_out);
  return CL_INVALID_VALUE;
}

extern "C" cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* target, cl_uint* entries_out,
                              const cl_icd_dispatch** table_out) {
  if (target == nullptr || entries_out == nullptr || table_out == nullptr) return CL_INVALID_VALUE;
  // One pair for each loader in the process. They live as long as it does.
  struct Tables {
    cl_icd_dispatch beneath;
    cl_icd_dispatch own;
    Tables* next;
  };
  static constinit std::atomic<Tables*> all{nullptr};
  auto* tables = new Tables{};
  tables->next = all.exchange(tables);

  const size_t bytes = std::min(entries * sizeof(void*), sizeof(cl_icd_dispatch));
  std::memcpy(&tables->beneath, target, bytes);
  SetLayerTarget(&tables->beneath);
  tables->own = tables->beneath;
#define WEIR_LAYER(name, ...) WrapInPlace<row_##name>(tables->own.name);
  WEIR_OPENCL_CORE(WEIR_LAYER)
  *entries_out = bytes / sizeof(void*);
  *table_out = &tables->own;
  return CL_SUCCESS;
}

}  // namespace weir::opencl
