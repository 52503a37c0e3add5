// Runs the fuzz target on seeded random scripts: fuzz_test [FIRST_SEED [COUNT]].

#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  const int first = argc > 1 ? std::stoi(argv[1]) : 1;
  const int count = argc > 2 ? std::stoi(argv[2]) : 100;
  for (int seed = first; seed < first + count; ++seed) {
    std::fprintf(stderr, "seed %d\n", seed);
    std::mt19937 dice(seed);
    std::vector<uint8_t> script(dice() % 4096);
    for (uint8_t& byte : script) byte = static_cast<uint8_t>(dice());
    LLVMFuzzerTestOneInput(script.data(), script.size());
  }
}
