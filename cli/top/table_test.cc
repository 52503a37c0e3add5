#include "cli/top/table.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace weir::cli {
namespace {

std::vector<std::string> Texts(const std::vector<Line>& lines) {
  std::vector<std::string> texts;
  for (const Line& line : lines) {
    texts.emplace_back();
    for (const Span& span : line) texts.back() += span.text;
  }
  return texts;
}

class Table : public testing::Test {
  void SetUp() override { UseUtf8(); }
};

TEST_F(Table, AlignsWideCharactersAndMovesWhatDoesNotFitBeneathItsRow) {
  const std::vector<Column> columns = {{"NAME"}, {"N", true}, {"MEMORY", true, 1, "memory "}};
  const std::vector<Row> rows = {{{{"訓練中"}, {"10"}, {"1GiB"}}, "held"},
                                 {{{"a"}, {"2"}, {""}}, ""}};
  using Lines = std::vector<std::string>;
  EXPECT_EQ(
      Texts(LayOut(columns, "WHY", rows, kAnyWidth)),
      (Lines{"  NAME     N  MEMORY  WHY", "  訓練中  10    1GiB  held", "  a        2       -"}));
  EXPECT_EQ(
      Texts(LayOut(columns, "WHY", rows, 19)),
      (Lines{"  NAME     N", "  訓練中  10", "      held", "      memory 1GiB", "  a        2"}));
}

TEST_F(Table, ShowsAnyBytesAsTextOfTheWidthAskedFor) {
  EXPECT_EQ(Span("a\xe2\x80\xae\x1b").text, "a\\u202e\\x1b");
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string bytes(random() % 40, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string text = Span(bytes).text;
    EXPECT_TRUE(std::ranges::none_of(text, [](unsigned char byte) { return byte < 0x20; }));
    EXPECT_EQ(Span(text).text, text);
    EXPECT_LE(Width(Shorten(text, round % 12)), round % 12);
  }
}

}  // namespace
}  // namespace weir::cli
