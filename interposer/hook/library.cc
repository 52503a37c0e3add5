#include "interposer/hook/library.h"

#include <algorithm>
#include <cstring>

namespace weir {

template <class Test>
std::optional<Library> Library::First(Test test) {
  struct Search {
    Test test;
    int position = 0;
    std::optional<Library> found = std::nullopt;
  } search{test};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* argument) {
        auto& state = *static_cast<Search*>(argument);
        const Library library(state.position++, *info);
        if (state.test(library)) state.found = library;
        return state.found ? 1 : 0;
      },
      &search);
  return search.found;
}

std::optional<Library> Library::At(const void* address) {
  return First([address](const Library& library) { return library.Holds(address); });
}

void* Library::FindBehind(const char* name) const {
  const std::optional<Library> definer = First([this, name](const Library& library) {
    return library.position_ > position_ && library.Find(name) != nullptr;
  });
  return definer ? definer->Find(name) : nullptr;
}

bool Library::Holds(const void* address) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - base_;
  return std::ranges::any_of(segments_, [offset](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
  });
}

bool Library::IsProtected(uintptr_t page, uintptr_t page_size) const {
  const uintptr_t mask = ~(page_size - 1);
  return std::ranges::any_of(segments_, [&](const ElfW(Phdr) & segment) {
    const uintptr_t start = base_ + segment.p_vaddr;
    return segment.p_type == PT_GNU_RELRO && page >= (start & mask) &&
           page < ((start + segment.p_memsz) & mask);
  });
}

uintptr_t Library::Entry(ElfW(Sxword) tag) const {
  const auto dynamic = std::ranges::find(segments_, ElfW(Word){PT_DYNAMIC}, &ElfW(Phdr)::p_type);
  if (dynamic == segments_.end()) return 0;
  const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(base_ + dynamic->p_vaddr);
  while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
  return entry->d_tag == tag ? entry->d_un.d_ptr : 0;
}

void* Library::Find(const char* name) const {
  const auto* hash = Table<ElfW(Word)>(DT_HASH);
  if (hash == nullptr) return nullptr;
  const char* names = Table<char>(DT_STRTAB);
  // The table's second word is the number of symbols.
  for (const ElfW(Sym) & symbol : std::span(Table<ElfW(Sym)>(DT_SYMTAB), hash[1])) {
    if (symbol.st_shndx != SHN_UNDEF && std::strcmp(names + symbol.st_name, name) == 0) {
      return reinterpret_cast<void*>(base_ + symbol.st_value);
    }
  }
  return nullptr;
}

}  // namespace weir
