#ifndef WEIR_INTERPOSER_HOOK_VARIABLES_H_
#define WEIR_INTERPOSER_HOOK_VARIABLES_H_

#include "interposer/hook/library.h"

namespace weir {

// Some libraries load a driver into pointer variables that have its functions' own names, as cuew
// does. The loader binds those names to weir's exported functions, so the library would write into
// weir's code. This binds them back to the library's variables. Call it before the library's first
// look-up of a driver function returns.
void ReturnVariables(const Library& library);

}  // namespace weir

#endif  // WEIR_INTERPOSER_HOOK_VARIABLES_H_
