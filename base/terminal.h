#ifndef WEIR_BASE_TERMINAL_H_
#define WEIR_BASE_TERMINAL_H_

#include <string>

namespace weir {

// The values are the terminal's own codes.
enum class Ink { kBold = 1, kDim = 2, kRed = 31, kGreen = 32, kYellow = 33, kBlue = 34 };

struct Palette {
  bool colour = false;

  // Colour only for a terminal, and not where NO_COLOR is set.
  static Palette For(int descriptor);

  std::string operator()(Ink ink, const std::string& text) const;
};

// Whether the descriptor is a terminal that can redraw a line.
bool IsLive(int descriptor);

// Zero if the descriptor is not a terminal.
int TerminalColumns(int descriptor);

// Exactly `width` columns, of which that fraction is filled, to an eighth of a column.
std::string Bar(double fraction, int width);

}  // namespace weir

#endif  // WEIR_BASE_TERMINAL_H_
