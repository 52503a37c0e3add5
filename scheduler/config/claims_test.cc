#include "scheduler/config/claims.h"

#include <gtest/gtest.h>

#include "absl/strings/match.h"

namespace weir {
namespace {

Terms Parse(const char* name, const char* value) {
  return ApplyClaim({{name, value}}, {.cap = 0.5, .deadline = absl::Hours(1), .memory = 1}).value();
}

TEST(ClaimTest, TakesValuesAsPeopleTypeThem) {
  for (const char* cap : {"30%", " 30 % ", "0.3", ".3", "30.0%\r\n"}) {
    EXPECT_DOUBLE_EQ(Parse("cap", cap).cap, 0.3) << cap;
  }
  for (const char* time : {"20ms", "20 ms", "20MS", "0.02s", "20000us", "20000 \u00b5s"}) {
    EXPECT_EQ(Parse("deadline", time).deadline, absl::Milliseconds(20)) << time;
  }
  for (const char* size : {"8GiB", "8G", "8g", "8 gib", "8Gi", "8192M", "8589934592"}) {
    EXPECT_EQ(Parse("memory", size).memory, 8ULL << 30) << size;
  }
  EXPECT_EQ(Parse("memory", "8192 B").memory, 8192U);
  EXPECT_EQ(Parse("memory", "1.5 GB").memory, 1'500'000'000U);
  EXPECT_EQ(Parse("priority", " +7").priority, 7);
  EXPECT_EQ(Parse("weight", "0.5").weight, 0.5);
}

TEST(ClaimTest, NoneLiftsALimit) {
  EXPECT_EQ(Parse("cap", "None").cap, 1);
  EXPECT_EQ(Parse("deadline", "none").deadline, absl::InfiniteDuration());
  EXPECT_EQ(Parse("memory", "NONE").memory, 0U);
}

TEST(ClaimTest, RefusesTheRestByName) {
  const std::map<std::string, std::vector<std::string>> bad = {
      {"cap", {"", "30", "0%", "101%", "-1%", "nan", "30%%"}},
      {"deadline", {"20", "0ms", "-1s", "infs", "20 parsecs"}},
      {"memory", {"0", "8192", "G", "8X", "8GiBs", "1e30", "-1G"}},
      {"priority", {"1.5", "1001", "-2147483648", "high"}},
      {"weight", {"0", "-1", "nan", "inf", "1e9"}},
      {"colour", {"red"}}};
  for (const auto& [name, values] : bad) {
    for (const std::string& value : values) {
      const absl::Status status = ApplyClaim({{name, value}}, {}).status();
      EXPECT_TRUE(absl::StrContains(status.message(), name)) << name << " " << value;
    }
  }
}

}  // namespace
}  // namespace weir
