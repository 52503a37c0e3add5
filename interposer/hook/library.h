// Reads the ELF tables of the libraries that are loaded. It relies on dl_iterate_phdr alone, which
// every C library has, and allocates nothing. Any thread may call these.

#ifndef WEIR_INTERPOSER_HOOK_LIBRARY_H_
#define WEIR_INTERPOSER_HOOK_LIBRARY_H_

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>

namespace weir {

// A loaded library, or the executable. Valid for as long as that stays loaded.
class Library {
 public:
  // The one that holds `address`.
  static std::optional<Library> At(const void* address);

  // The first definition of `name` in a library that was loaded after this one, or null. It sees
  // only libraries with a System V hash table, as musl itself always has.
  void* FindBehind(const char* name) const;

  // Its place in the order of loading.
  int position() const { return position_; }
  bool is_executable() const { return position_ == 0; }
  uintptr_t base() const { return base_; }

  // Whether the loader made this page read-only after it relocated the library.
  bool IsProtected(uintptr_t page, uintptr_t page_size) const;

  // An entry of the dynamic section, or zero.
  uintptr_t Entry(ElfW(Sxword) tag) const;

  // The table that an entry points to. Some loaders add the base to the entry, and some do not.
  template <class T>
  const T* Table(ElfW(Sxword) tag) const {
    const uintptr_t address = Entry(tag);
    return reinterpret_cast<const T*>(address != 0 && address < base_ ? address + base_ : address);
  }

 private:
  Library(int position, const dl_phdr_info& info)
      : position_(position), base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  template <class Test>
  static std::optional<Library> First(Test test);

  bool Holds(const void* address) const;
  void* Find(const char* name) const;

  int position_;
  uintptr_t base_;
  std::span<const ElfW(Phdr)> segments_;
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_HOOK_LIBRARY_H_
