#include <string>

#include "tests/cuda/programs/driver.h"

WEIR_DRIVER_FUNCTIONS(WEIR_DECLARE_SYMBOL, WEIR_DECLARE_SYMBOLS)

namespace weir::test {

void* LinkedSymbol(const std::string& symbol) {
  static constexpr struct {
    const char* name;
    void (*address)();
  } kSymbols[] = {
#define PLAIN(name, version, suffix) {#name #suffix, symbol_##name##suffix},
#define STREAMED(name, version, suffix, per_thread) \
  {#name #suffix, symbol_##name##suffix},           \
      {#name #suffix #per_thread, symbol_##name##suffix##per_thread},
      WEIR_DRIVER_FUNCTIONS(PLAIN, STREAMED)};
  for (const auto& [name, address] : kSymbols) {
    if (symbol == name) return reinterpret_cast<void*>(address);
  }
  return nullptr;
}

}  // namespace weir::test
