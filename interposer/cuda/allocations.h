#ifndef WEIR_INTERPOSER_CUDA_ALLOCATIONS_H_
#define WEIR_INTERPOSER_CUDA_ALLOCATIONS_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "interposer/cuda/api.h"
#include "interposer/memory/budget.h"

namespace weir::cuda {

// What each of the process's device allocations was charged, so that freeing it refunds as much.
// Thread-safe.
class Allocations {
 public:
  enum class Kind { kPointer, kArray, kMipmap, kPhysical };
  using Key = std::pair<Kind, uint64_t>;

  struct Charge {
    MemoryBudget* budget = nullptr;
    uint64_t bytes = 0;
    // The context that it ends with. Null for pooled and physical memory, which outlive contexts.
    CUcontext owner = nullptr;
  };

  void Add(Key key, const Charge& charge);

  // A handle to physical memory can be held several times, and each mapping holds it too.
  void Retain(Key key);
  void Map(CUdeviceptr address, CUmemGenericAllocationHandle physical);

  // Drops one reference, and refunds the last. `free` is the real call: if it fails, nothing
  // changes.
  template <class Free>
  CUresult Release(Key key, Free free) {
    const std::optional<uint64_t> id = Find(key);
    const CUresult result = free();
    if (result == CUDA_SUCCESS && id) Drop(*id);
    return result;
  }

  // Call before the real call: afterwards another thread may already have mapped the range anew.
  std::map<CUdeviceptr, uint64_t> MappedIn(CUdeviceptr address, size_t size);
  void Unmap(const std::map<CUdeviceptr, uint64_t>& mappings);

  void EndContext(CUcontext context);

 private:
  struct Entry {
    Key key;
    Charge charge;
    int references = 1;
  };

  std::optional<uint64_t> Find(Key key);
  void Drop(uint64_t id);
  void Erase(std::map<uint64_t, Entry>::iterator entry);

  // The driver may hand a freed address to another thread before the free has returned, so entries
  // go by ids of their own.
  std::mutex mutex_;
  uint64_t next_id_ = 0;
  std::map<uint64_t, Entry> entries_;
  std::map<Key, uint64_t> ids_;
  std::map<CUdeviceptr, uint64_t> mappings_;
};

}  // namespace weir::cuda

#endif  // WEIR_INTERPOSER_CUDA_ALLOCATIONS_H_
