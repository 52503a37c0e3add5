// What libweir.so needs in order to load where it is not at home. See c_library.h.

#include "interposer/hook/lookup.h"

// Sends all of this library's calls of `name`, those of static archives included, through one weak
// reference. Where the C library lacks the function that is null, so call it only if OnGlibc().
#define WEIR_WEAK_IMPORT(name, version)                                         \
  asm(".pushsection .text." #name                                               \
      ", \"ax\", @progbits\n"                                                   \
      ".weak weir_weak_" #name                                                  \
      "\n"                                                                      \
      ".symver weir_weak_" #name ", " #name "@" version                         \
      "\n"                                                                      \
      ".globl " #name "\n.hidden " #name "\n.type " #name ", @function\n" #name \
      ":\n"                                                                     \
      "endbr64\njmp *weir_weak_" #name "@GOTPCREL(%rip)\n.popsection")

WEIR_WEAK_IMPORT(__realpath_chk, "GLIBC_2.4");
WEIR_WEAK_IMPORT(__register_atfork, "GLIBC_2.3.2");
WEIR_WEAK_IMPORT(dladdr1, "GLIBC_2.3.3");
WEIR_WEAK_IMPORT(dlvsym, "GLIBC_2.2.5");
// musl has this one only since 1.1.24.
WEIR_WEAK_IMPORT(secure_getenv, "GLIBC_2.17");

// Static archives reach thread-local variables through this function of the loader's, and importing
// it would make glibc's loader a needed library. All of this library's variables lie in one block
// at a fixed offset from the thread pointer, which the variable below both ensures and locates. The
// argument points to a module's id and an offset into its block.
asm(R"(
  .pushsection .tbss, "awT", @nobits
weir_tls_anchor:
  .zero 1
  .popsection
  .pushsection .text
  .globl __tls_get_addr
  .hidden __tls_get_addr
  .type __tls_get_addr, @function
__tls_get_addr:
  mov weir_tls_anchor@gottpoff(%rip), %rax
  add %fs:0, %rax
  sub $weir_tls_anchor@dtpoff, %rax
  add 8(%rdi), %rax
  ret
  .popsection
)");

// AddressSanitizer's shared runtime refuses to start behind a preloaded library, in case that has
// taken its malloc. weir has none. A program's own definition of this function comes first, and
// ASAN_OPTIONS is read afterwards, so neither is overridden.
extern "C" WEIR_RUNS_EARLY const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
