// A library that is linked to the driver, and runs the steps in PLUGIN_START from its constructor
// and those in PLUGIN_END from its destructor.

#include <cstdlib>

#include "tests/cuda/programs/script.h"

namespace {

void PerformFrom(const char* variable) {
  if (const char* line = std::getenv(variable)) weir::test::Perform(weir::test::CudaScript(), line);
}

// An object, so that it is made after the C++ library that is linked into this one.
const struct Lifetime {
  Lifetime() { PerformFrom("PLUGIN_START"); }
  ~Lifetime() { PerformFrom("PLUGIN_END"); }
} kLifetime;

}  // namespace
