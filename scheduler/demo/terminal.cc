#include "scheduler/demo/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace weir::demo {

bool IsLive(int descriptor) {
  return isatty(descriptor) != 0 && absl::NullSafeStringView(std::getenv("TERM")) != "dumb";
}

Palette Palette::For(int descriptor) {
  return {IsLive(descriptor) && absl::NullSafeStringView(std::getenv("NO_COLOR")).empty()};
}

std::string Palette::operator()(Ink ink, const std::string& text) const {
  return colour ? absl::StrCat("\033[", static_cast<int>(ink), "m", text, "\033[0m") : text;
}

std::string Bar(double fraction, int width) {
  constexpr const char* kEighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
  const int64_t eighths = std::lround(std::clamp(fraction, 0.0, 1.0) * width * 8);
  std::string bar;
  for (int64_t column = 0; column < width; ++column) {
    bar += kEighths[std::clamp<int64_t>(eighths - column * 8, 0, 8)];
  }
  return bar;
}

}  // namespace weir::demo
