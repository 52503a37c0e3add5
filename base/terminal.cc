#include "base/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include <sys/ioctl.h>
#include "absl/strings/str_cat.h"
#include "base/environment.h"

namespace weir {

bool IsLive(int descriptor) { return isatty(descriptor) != 0 && Variable("TERM") != "dumb"; }

Palette Palette::For(int descriptor) {
  return {IsLive(descriptor) && Variable("NO_COLOR").empty()};
}

std::string Palette::operator()(Ink ink, const std::string& text) const {
  return colour ? absl::StrCat("\033[", static_cast<int>(ink), "m", text, "\033[0m") : text;
}

int TerminalColumns(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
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

}  // namespace weir
