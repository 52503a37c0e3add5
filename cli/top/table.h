// Lines of coloured text, and tables that fit a terminal. Any bytes may go in: what comes out is
// UTF-8 that a terminal only shows.

#ifndef WEIR_CLI_TOP_TABLE_H_
#define WEIR_CLI_TOP_TABLE_H_

#include <climits>
#include <optional>
#include <string>
#include <vector>

#include "base/terminal.h"

namespace weir::cli {

inline constexpr int kAnyWidth = INT_MAX;

struct Span {
  // NOLINTNEXTLINE(google-explicit-constructor): a row is written as a list of texts.
  Span(const std::string& bytes, std::optional<Ink> colour = {});

  std::string text;
  std::optional<Ink> ink;
};

using Line = std::vector<Span>;

// In a terminal's columns. Both need a UTF-8 locale, which UseUtf8 sets.
int Width(const std::string& text);
std::string Shorten(const std::string& text, int width);
void UseUtf8();

struct Column {
  const char* heading;
  bool right_aligned = false;
  // Where the table is too wide, columns give way from the highest number down, and never at zero.
  int gives_way = 0;
  // Their cells then go on a line beneath the row, after this word. Null: they are left out.
  const char* label = nullptr;
};

struct Row {
  // An empty cell shows as a dash.
  std::vector<Span> cells;
  // It follows the cells, or has a line beneath them.
  std::string remark;
};

std::vector<Line> LayOut(const std::vector<Column>& columns, const char* remark_heading,
                         std::vector<Row> rows, int width);

}  // namespace weir::cli

#endif  // WEIR_CLI_TOP_TABLE_H_
