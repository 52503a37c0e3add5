#ifndef WEIR_BASE_FD_H_
#define WEIR_BASE_FD_H_

#include <unistd.h>

#include <utility>

namespace weir {

// Owns a descriptor, or -1.
class Fd {
 public:
  explicit Fd(int number = -1) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.Release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int Release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

}  // namespace weir

#endif  // WEIR_BASE_FD_H_
