#include "interposer/hook/variables.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <span>

#include "interposer/hook/lookup.h"

namespace weir {
namespace {

// Whether the loader made this page read-only after relocating it.
bool IsSealed(uintptr_t page, uintptr_t page_size) {
  struct Search {
    uintptr_t page;
    uintptr_t mask;
  } search{page, ~(page_size - 1)};
  return dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* argument) {
        const auto [wanted, mask] = *static_cast<Search*>(argument);
        for (const ElfW(Phdr) & header : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
          const uintptr_t start = library->dlpi_addr + header.p_vaddr;
          if (header.p_type == PT_GNU_RELRO && wanted >= (start & mask) &&
              wanted < ((start + header.p_memsz) & mask)) {
            return 1;
          }
        }
        return 0;
      },
      &search);
}

void Overwrite(uintptr_t* slot, uintptr_t value) {
  const auto page_size = static_cast<uintptr_t>(getpagesize());
  const uintptr_t page = reinterpret_cast<uintptr_t>(slot) & ~(page_size - 1);
  const bool sealed = IsSealed(page, page_size);
  if (sealed && mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ | PROT_WRITE) != 0) {
    return;
  }
  *slot = value;
  if (sealed) mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ);
}

uintptr_t Entry(const link_map& library, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_ptr;
  }
  return 0;
}

// The loader adds the base to these entries, unless the dynamic section is read-only.
template <class T>
const T* Table(const link_map& library, ElfW(Sxword) tag) {
  const uintptr_t address = Entry(library, tag);
  return reinterpret_cast<const T*>(address < library.l_addr ? address + library.l_addr : address);
}

}  // namespace

void ReturnVariables(const link_map& library) {
  // A library makes hundreds of look-ups in a row. An executable's variables are never taken.
  static constinit std::atomic<const void*> harmless{nullptr};
  if (library.l_prev == nullptr || library.l_ld == nullptr || harmless.load() == library.l_ld)
    return;

  const auto* symbols = Table<ElfW(Sym)>(library, DT_SYMTAB);
  const auto* names = Table<char>(library, DT_STRTAB);
  const std::span relocations(Table<ElfW(Rela)>(library, DT_RELA),
                              Entry(library, DT_RELASZ) / sizeof(ElfW(Rela)));
  bool has_any = false;
  for (const ElfW(Rela) & relocation : relocations.subspan(Entry(library, DT_RELACOUNT))) {
    const auto kind = ELF64_R_TYPE(relocation.r_info);
    const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    if ((kind != R_X86_64_GLOB_DAT && kind != R_X86_64_64) || symbol.st_shndx == SHN_UNDEF ||
        ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT ||
        FindExport(names + symbol.st_name) == nullptr) {
      continue;
    }
    has_any = true;
    auto* slot = reinterpret_cast<uintptr_t*>(library.l_addr + relocation.r_offset);
    if (IsOwn(reinterpret_cast<void*>(*slot))) {
      Overwrite(slot, library.l_addr + symbol.st_value + relocation.r_addend);
    }
  }
  if (!has_any) harmless.store(library.l_ld);
}

}  // namespace weir
