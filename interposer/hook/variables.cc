#include "interposer/hook/variables.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <span>

#include "interposer/hook/lookup.h"

namespace weir {
namespace {

void Overwrite(const Library& library, uintptr_t* slot, uintptr_t value) {
  const auto page_size = static_cast<uintptr_t>(getpagesize());
  const uintptr_t page = reinterpret_cast<uintptr_t>(slot) & ~(page_size - 1);
  const bool read_only = library.IsProtected(page, page_size);
  auto* start = reinterpret_cast<void*>(page);
  if (read_only && mprotect(start, page_size, PROT_READ | PROT_WRITE) != 0) return;
  *slot = value;
  if (read_only) mprotect(start, page_size, PROT_READ);
}

}  // namespace

void ReturnVariables(const Library& library) {
  // A library makes hundreds of look-ups in a row. An executable's variables are never taken.
  static constinit std::atomic<const void*> harmless{nullptr};
  const auto* symbols = library.Table<ElfW(Sym)>(DT_SYMTAB);
  if (library.is_executable() || symbols == nullptr || harmless.load() == symbols) return;

  const auto* names = library.Table<char>(DT_STRTAB);
  const std::span relocations(library.Table<ElfW(Rela)>(DT_RELA),
                              library.Entry(DT_RELASZ) / sizeof(ElfW(Rela)));
  bool has_any = false;
  for (const ElfW(Rela) & relocation : relocations.subspan(library.Entry(DT_RELACOUNT))) {
    const auto kind = ELF64_R_TYPE(relocation.r_info);
    const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    if ((kind != R_X86_64_GLOB_DAT && kind != R_X86_64_64) || symbol.st_shndx == SHN_UNDEF ||
        ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT ||
        FindExport(names + symbol.st_name) == nullptr) {
      continue;
    }
    has_any = true;
    auto* slot = reinterpret_cast<uintptr_t*>(library.base() + relocation.r_offset);
    if (IsOwn(reinterpret_cast<void*>(*slot))) {
      Overwrite(library, slot, library.base() + symbol.st_value + relocation.r_addend);
    }
  }
  if (!has_any) harmless.store(symbols);
}

}  // namespace weir
