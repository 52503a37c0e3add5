#include "cli/top/table.h"

#include <algorithm>
#include <clocale>
#include <cwchar>
#include <numeric>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/text.h"

namespace weir::cli {
namespace {

constexpr int kGap = 2;
constexpr int kWidestCell = 24;
// Whether remarks get a column does not depend on them, so that rows do not jump about.
constexpr int kRoomForRemarks = 28;

// Calls `visit` with the bytes and the code of each character.
template <typename Visit>
void ForEachCharacter(std::string_view text, Visit visit) {
  std::mbstate_t state{};
  while (!text.empty()) {
    wchar_t code = 0;
    const size_t size = std::mbrtowc(&code, text.data(), text.size(), &state);
    if (size == 0 || size > text.size()) return;
    visit(text.substr(0, size), code);
    text.remove_prefix(size);
  }
}

// These would reorder the rest of the line.
bool IsBidiControl(wchar_t code) {
  return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// A cell that gave way, for the line beneath its row.
void Spill(const Column& column, const Span& cell, std::vector<std::string>& spilled) {
  if (column.label != nullptr && !cell.text.empty()) spilled.push_back(column.label + cell.text);
}

void AddDetails(const std::vector<std::string>& details, int width, std::vector<Line>& lines) {
  std::string text;
  for (const std::string& detail : details) {
    if (!text.empty() && Width(text) + 3 + Width(detail) > width) {
      lines.push_back({{std::exchange(text, ""), Ink::kDim}});
    }
    text += (text.empty() ? "      " : " · ") + detail;
  }
  if (!text.empty()) lines.push_back({{text, Ink::kDim}});
}

}  // namespace

Span::Span(const std::string& bytes, std::optional<Ink> colour) : ink(colour) {
  if (std::ranges::all_of(bytes, absl::ascii_isprint)) {
    text = bytes;
    return;
  }
  ForEachCharacter(Printable(bytes), [&](std::string_view character, wchar_t code) {
    if (wcwidth(code) < 0 || IsBidiControl(code)) {
      absl::StrAppendFormat(&text, "\\u%04x", static_cast<unsigned>(code));
    } else {
      text += character;
    }
  });
}

void UseUtf8() { std::setlocale(LC_CTYPE, "C.UTF-8"); }

int Width(const std::string& text) {
  int width = 0;
  ForEachCharacter(text, [&](std::string_view, wchar_t code) { width += wcwidth(code); });
  return width;
}

std::string Shorten(const std::string& text, int width) {
  if (Width(text) <= width) return text;
  std::string kept;
  int used = 0;
  ForEachCharacter(text, [&](std::string_view character, wchar_t code) {
    used += wcwidth(code);
    if (used < width) kept += character;
  });
  return width > 0 ? kept + "…" : "";
}

std::vector<Line> LayOut(const std::vector<Column>& columns, const char* remark_heading,
                         std::vector<Row> rows, int width) {
  Row headings{{}, remark_heading};
  for (const Column& column : columns) headings.cells.emplace_back(column.heading, Ink::kBold);
  rows.insert(rows.begin(), headings);

  // Zero for a column that gave way. The gap before it is included.
  std::vector<int> widths(columns.size());
  for (Row& row : rows) {
    for (size_t at = 0; at < columns.size(); ++at) {
      std::string& text = row.cells[at].text;
      if (width != kAnyWidth && columns[at].gives_way == 0) text = Shorten(text, kWidestCell);
      widths[at] = std::max(widths[at], kGap + Width(text));
    }
  }
  const auto total = [&] { return std::reduce(widths.begin(), widths.end()); };
  std::vector<size_t> order(columns.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t at) { return columns[at].gives_way; });
  for (const size_t at : order) {
    if (total() > width && columns[at].gives_way > 0) widths[at] = 0;
  }
  const int room = std::ranges::count(widths, 0) > 0 ? 0 : width - total() - kGap;

  std::vector<Line> lines;
  for (const Row& row : rows) {
    const bool is_heading = &row == &rows.front();
    const Span remark(row.remark, is_heading ? std::optional(Ink::kBold) : std::nullopt);
    const bool beside = room >= kRoomForRemarks && Width(remark.text) <= room;
    std::vector<std::string> details;
    if (!beside && !remark.text.empty()) details.push_back(remark.text);

    Line& line = lines.emplace_back();
    int owed = 0;
    for (size_t at = 0; at < columns.size(); ++at) {
      if (widths[at] == 0) {
        Spill(columns[at], row.cells[at], details);
        continue;
      }
      const Span cell = row.cells[at].text.empty() ? Span("-", Ink::kDim) : row.cells[at];
      const int slack = widths[at] - kGap - Width(cell.text);
      line.emplace_back(std::string(owed + kGap + (columns[at].right_aligned ? slack : 0), ' '));
      line.push_back(cell);
      owed = columns[at].right_aligned ? 0 : slack;
    }
    if (beside && !remark.text.empty()) {
      line.emplace_back(std::string(owed + kGap, ' '));
      line.push_back(remark);
    }
    if (!is_heading) AddDetails(details, width, lines);
  }
  return lines;
}

}  // namespace weir::cli
