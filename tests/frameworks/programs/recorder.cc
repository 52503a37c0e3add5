// A profiler that CUDA loads into any program through CUDA_INJECTION64_PATH. It writes CUPTI's
// activity records to the file RECORDS, one to a line, with tabs between the fields:
//
//   kernel|graph|copy  START_NS  CORRELATION  NAME     work on the device, by the wall clock
//   call               START_NS  CORRELATION  NAME     the API call that asked for it
//
// Once the file RECORDS.flush exists, it writes what is left and then removes that file. The test
// builds this where the GPU is, so that weir's own build needs no CUPTI.

#include <cupti.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

namespace {

constexpr size_t kBufferBytes = 4 << 20;

FILE* out = nullptr;

void Write(const char* kind, uint64_t start, uint32_t correlation, const char* name) {
  std::fprintf(out, "%s\t%" PRIu64 "\t%u\t%s\n", kind, start, correlation,
               name != nullptr ? name : "");
}

void Check(CUptiResult result, const char* what) {
  if (result != CUPTI_SUCCESS) Write("error", 0, result, what);
}

template <class Record>
void WriteWork(const char* kind, const CUpti_Activity* activity, const char* name) {
  const auto* record = reinterpret_cast<const Record*>(activity);
  Write(kind, record->start, record->correlationId, name);
}

void Write(const CUpti_Activity* activity) {
  switch (activity->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel10*>(activity);
      return WriteWork<CUpti_ActivityKernel10>(kernel->graphId != 0 ? "graph" : "kernel", activity,
                                               kernel->name);
    }
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return WriteWork<CUpti_ActivityGraphTrace2>("graph", activity, "graph");
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return WriteWork<CUpti_ActivityMemcpy6>("copy", activity, "memcpy");
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return WriteWork<CUpti_ActivityMemset4>("copy", activity, "memset");
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_RUNTIME: {
      const char* name = nullptr;
      cuptiGetCallbackName(activity->kind == CUPTI_ACTIVITY_KIND_DRIVER
                               ? CUPTI_CB_DOMAIN_DRIVER_API
                               : CUPTI_CB_DOMAIN_RUNTIME_API,
                           reinterpret_cast<const CUpti_ActivityAPI*>(activity)->cbid, &name);
      return WriteWork<CUpti_ActivityAPI>("call", activity, name);
    }
    default:
      return;
  }
}

void Lend(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::calloc(kBufferBytes, 1));
  *size = kBufferBytes;
  *most_records = 0;
}

void TakeBack(CUcontext context, uint32_t stream, uint8_t* buffer, size_t, size_t used) {
  CUpti_Activity* activity = nullptr;
  while (cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS) Write(activity);
  size_t dropped = 0;
  cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
  if (dropped != 0) Write("error", 0, dropped, "records were dropped");
  std::fflush(out);
  std::free(buffer);
}

}  // namespace

extern "C" int InitializeInjection() {
  const char* path = std::getenv("RECORDS");
  // The first process takes the file: a child that a framework starts must not write over it.
  if (path == nullptr || out != nullptr || (out = std::fopen(path, "wxe")) == nullptr) return 1;
  Check(cuptiActivityRegisterCallbacks(Lend, TakeBack), "cuptiActivityRegisterCallbacks");
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_DRIVER,
        CUPTI_ACTIVITY_KIND_RUNTIME}) {
    Check(cuptiActivityEnable(kind), "cuptiActivityEnable");
  }
  std::thread([request = std::string(path) + ".flush"] {
    while (access(request.c_str(), F_OK) != 0) usleep(20000);
    Check(cuptiActivityFlushAll(0), "cuptiActivityFlushAll");
    Check(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), "cuptiActivityFlushAll");
    std::fflush(out);
    unlink(request.c_str());
  }).detach();
  return 1;
}
