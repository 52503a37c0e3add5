// The dlsym hook. For the exact names in the tables it wraps what the program would have got, and
// hides weir's own export where no driver stands behind it. Every other look-up jumps to the real
// dlsym with the caller's return address in place, because RTLD_NEXT and RTLD_DEFAULT are relative
// to the caller.

#include <dlfcn.h>

#include <optional>

#include "interposer/hook/guest.h"
#include "interposer/hook/library.h"
#include "interposer/hook/lookup.h"
#include "interposer/hook/variables.h"

namespace weir {
namespace {

bool LoadedBefore(const void* first, const void* second) {
  const std::optional<Library> earlier = Library::At(first);
  const std::optional<Library> later = Library::At(second);
  return earlier && later && earlier->position() < later->position();
}

// Whether the caller's library has a `name` of its own: it is then a wrapper that is looking for
// the function that it wraps, and calls are captured on their way into it or out of it.
bool Defines(const void* caller, const char* name) {
  const std::optional<Library> library = Library::At(caller);
  if (!library) return false;
  const std::optional<Library> definer = Library::At(
      library->is_executable() ? RealDlsym()(RTLD_DEFAULT, name) : FindBeside(caller, name));
  return definer && definer->position() == library->position();
}

// What dlsym(handle, name) gives `caller` in a process without weir.
void* FindNatively(void* handle, const char* name, const void* caller) {
  const bool next = handle == RTLD_NEXT;
  void* found = RealDlsym()(next ? RTLD_DEFAULT : handle, name);
  const bool global = next || handle == RTLD_DEFAULT;
  if (!IsOwn(found) && !next) return found;
  if (IsOwn(found) || (next && !LoadedBefore(caller, found))) found = RealDlsym()(RTLD_NEXT, name);
  if (next && !LoadedBefore(caller, found)) found = nullptr;
  // A plugin also sees the libraries that it was linked to.
  if (found == nullptr && global) found = FindBeside(caller, name);
  return found;
}

// Fails as a look-up does, so that dlerror names the symbol. The C library has no driver function.
void* FindNothing(void*, const char* name) {
  return RealDlsym()(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), name);
}

[[gnu::noinline]] void* FindAndWrap(void* handle, const char* name) {
  void* found = FindNatively(handle, name, __builtin_return_address(0));
  if (found != nullptr) {
    dlerror();
    return Inert() ? found : FindExport(name)->wrap(found);
  }
  return RealDlsym()(handle, name) != nullptr ? FindNothing(handle, name) : nullptr;
}

[[gnu::used]] Dlsym Route(void* handle, const char* name, const void* caller) asm("weir_route");

WEIR_RUNS_EARLY Dlsym Route(void* handle, const char* name, const void* caller) {
  if (!LooksLikeDriverName(name)) return RealDlsym();
  if (const std::optional<Library> library = Library::At(caller)) ReturnVariables(*library);
  if (FindExport(name) == nullptr) return RealDlsym();
  if (handle == RTLD_NEXT && Defines(caller, name)) {
    const bool finds_only_weir = LoadedBefore(caller, reinterpret_cast<void*>(&FindAndWrap)) &&
                                 RealDlsym()(RTLD_NEXT, name) == nullptr;
    if (!finds_only_weir) return RealDlsym();
    return FindNothing;
  }
  return FindAndWrap;
}

}  // namespace
}  // namespace weir

asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  endbr64
  mov (%rsp), %rdx
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call weir_route
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  jmp *%rax
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
