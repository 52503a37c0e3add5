#include "lab/sim/program.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace weir::sim {
namespace {

// The standard fixes the engine's numbers and leaves its distributions to each library, so a seed
// would mean something else after an upgrade.
double Uniform(std::mt19937_64& engine) {
  return static_cast<double>((engine() >> 11) + 1) * 0x1p-53;
}

double Normal(std::mt19937_64& engine) {
  const double radius = std::sqrt(-2 * std::log(Uniform(engine)));
  return radius * std::cos(2 * std::numbers::pi * Uniform(engine));
}

// By name, so that adding a tenant to a scenario leaves the others' work as it was.
std::mt19937_64 Engine(uint64_t seed, const std::string& name, uint32_t purpose) {
  std::vector<uint32_t> words = {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32),
                                 purpose};
  for (const unsigned char letter : name) words.push_back(letter);
  std::seed_seq sequence(words.begin(), words.end());
  return std::mt19937_64(sequence);
}

}  // namespace

Program::Program(const TenantSpec& spec, uint64_t seed)
    : workload_(spec.workload),
      arrivals_(Engine(seed, spec.name, 0)),
      lengths_(Engine(seed, spec.name, 1)),
      arrival_(spec.start) {
  // A periodic tenant's phase is its start.
  if (!workload_.open_loop || workload_.random > 0) arrival_ += Pause();
}

const RecordedBurst& Program::Recorded() const {
  return workload_.recording[burst_ % workload_.recording.size()];
}

Nanos Program::Pause() {
  if (!workload_.recording.empty()) {
    const bool repeats = burst_ > 0 && burst_ % workload_.recording.size() == 0;
    return Recorded().gap + (repeats ? workload_.fixed : 0);
  }
  const double random = -std::log(Uniform(arrivals_)) * static_cast<double>(workload_.random);
  return workload_.fixed + std::llround(random);
}

void Program::Advance(Nanos ended) {
  ++burst_;
  arrival_ = (workload_.open_loop ? arrival_ : ended) + Pause();
}

int64_t Program::kernels() const {
  return workload_.recording.empty() ? workload_.kernels : Recorded().kernels;
}

double Program::KernelTime(int64_t index) {
  if (!workload_.recording.empty()) {
    return static_cast<double>(Recorded().device_time) / static_cast<double>(Recorded().kernels);
  }
  const auto& times = workload_.kernel_times;
  const auto mean = static_cast<double>(times[index % std::ssize(times)]);
  const double spread = workload_.spread;
  return spread > 0 ? mean * std::exp(spread * (Normal(lengths_) - spread / 2)) : mean;
}

double EstimateSteps(const TenantSpec& spec, Nanos duration) {
  const Workload& work = spec.workload;
  const auto active = static_cast<double>(std::min(spec.stop, duration) - spec.start);
  double bursts = 0;
  double kernels = 0;
  double busy = 0;
  auto pauses = static_cast<double>(work.fixed + work.random);
  for (const RecordedBurst& burst : work.recording) {
    bursts += 1;
    kernels += static_cast<double>(burst.kernels);
    busy += static_cast<double>(burst.device_time);
    pauses += static_cast<double>(burst.gap);
  }
  if (work.recording.empty()) {
    const auto& times = work.kernel_times;
    bursts = 1;
    kernels = static_cast<double>(work.kernels);
    busy =
        kernels * std::reduce(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
  }
  busy = std::max(busy, kernels * static_cast<double>(work.launch));
  const double cycle = work.open_loop ? std::max(busy, pauses) : busy + pauses;
  // Arrivals are counted even if they are never served.
  const double arrivals = work.open_loop ? active / pauses : 0;
  return arrivals + active / cycle * (kernels + bursts * kStepsForABurst);
}

}  // namespace weir::sim
