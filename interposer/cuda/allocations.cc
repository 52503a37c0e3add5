#include "interposer/cuda/allocations.h"

namespace weir::cuda {
namespace {

template <class Map, class Key>
void EraseIfStill(Map& map, const Key& key, uint64_t id) {
  const auto found = map.find(key);
  if (found != map.end() && found->second == id) map.erase(found);
}

}  // namespace

void Allocations::Add(Key key, const Charge& charge) {
  const std::lock_guard lock(mutex_);
  ids_[key] = next_id_;
  entries_[next_id_++] = {.key = key, .charge = charge};
}

std::optional<uint64_t> Allocations::Find(Key key) {
  const std::lock_guard lock(mutex_);
  const auto found = ids_.find(key);
  return found != ids_.end() ? std::optional(found->second) : std::nullopt;
}

void Allocations::Retain(Key key) {
  const std::lock_guard lock(mutex_);
  if (const auto found = ids_.find(key); found != ids_.end()) ++entries_[found->second].references;
}

void Allocations::Map(CUdeviceptr address, CUmemGenericAllocationHandle physical) {
  const std::lock_guard lock(mutex_);
  const auto found = ids_.find({Kind::kPhysical, physical});
  if (found == ids_.end()) return;
  ++entries_[found->second].references;
  mappings_[address] = found->second;
}

std::map<CUdeviceptr, uint64_t> Allocations::MappedIn(CUdeviceptr address, size_t size) {
  const std::lock_guard lock(mutex_);
  if (address + size < address) return {};
  return {mappings_.lower_bound(address), mappings_.lower_bound(address + size)};
}

void Allocations::Unmap(const std::map<CUdeviceptr, uint64_t>& mappings) {
  for (const auto& [address, id] : mappings) {
    Drop(id);
    const std::lock_guard lock(mutex_);
    EraseIfStill(mappings_, address, id);
  }
}

void Allocations::Drop(uint64_t id) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(id);
  if (entry != entries_.end() && --entry->second.references == 0) Erase(entry);
}

void Allocations::Erase(std::map<uint64_t, Entry>::iterator entry) {
  entry->second.charge.budget->Refund(entry->second.charge.bytes);
  EraseIfStill(ids_, entry->second.key, entry->first);
  entries_.erase(entry);
}

void Allocations::EndContext(CUcontext context) {
  const std::lock_guard lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (entry->second.charge.owner == context) Erase(entry);
  }
}

}  // namespace weir::cuda
