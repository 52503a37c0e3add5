#include "scheduler/core/cap.h"

#include <algorithm>

namespace weir::core {

double Cap::MostBudget(const Tuning& tuning) const {
  return fraction_ * absl::ToDoubleSeconds(tuning.cap_period);
}

// With this, a job that is always busy runs once in each period.
double Cap::ResumingBudget(const Tuning& tuning) const {
  return fraction_ * (1 - fraction_) * absl::ToDoubleSeconds(tuning.cap_period);
}

void Cap::Account(double elapsed, double served) {
  if (limits()) budget_ += fraction_ * elapsed - served;
}

void Cap::Update(const Tuning& tuning, double fraction) {
  fraction_ = fraction;
  if (fraction >= 1) {
    state_ = State::kUncapped;
    return;
  }
  budget_ = std::min(budget_, MostBudget(tuning));
  const bool over = state_ == State::kOver ? budget_ < ResumingBudget(tuning) : budget_ <= 0;
  state_ = over ? State::kOver : State::kWithin;
}

void Cap::Project(Pass& pass, double share) const {
  const double gain = fraction_ - share;
  if (state_ == State::kOver && gain > 0) {
    pass.WakeIn((ResumingBudget(pass.tuning) - budget_) / gain);
  } else if (state_ == State::kWithin && gain < 0) {
    pass.WakeIn(budget_ / -gain);
  }
}

const char* Cap::Check(const Tuning& tuning) const {
  if (limits() && budget_ > MostBudget(tuning)) return "a job has saved up more than one period";
  if (state_ == State::kWithin && budget_ <= 0) return "a job is within its cap with no budget";
  if (state_ == State::kOver && budget_ >= ResumingBudget(tuning)) {
    return "a job is over its cap with enough saved";
  }
  return nullptr;
}

}  // namespace weir::core
