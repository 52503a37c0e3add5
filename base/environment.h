#ifndef WEIR_BASE_ENVIRONMENT_H_
#define WEIR_BASE_ENVIRONMENT_H_

#include <cstdlib>
#include <string>

namespace weir {

// A variable that is empty counts as unset.
inline std::string Variable(const std::string& name, const char* otherwise = "") {
  const char* value = std::getenv(name.c_str());
  return value != nullptr && *value != '\0' ? value : otherwise;
}

// Whether WEIR_DISABLE switches the interposer off, in this process and those that it starts.
inline bool IsDisabled() { return Variable("WEIR_DISABLE", "0") != "0"; }

}  // namespace weir

#endif  // WEIR_BASE_ENVIRONMENT_H_
