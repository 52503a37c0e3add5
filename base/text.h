// Writing untrusted bytes where people and programs read text.

#ifndef WEIR_BASE_TEXT_H_
#define WEIR_BASE_TEXT_H_

#include <string>

#include "absl/strings/string_view.h"

namespace weir {

// Valid UTF-8 on one line, with nothing in it that a terminal would act on.
std::string Printable(absl::string_view bytes);

}  // namespace weir

#endif  // WEIR_BASE_TEXT_H_
