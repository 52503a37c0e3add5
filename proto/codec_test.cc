#include "proto/codec.h"

#include <gtest/gtest.h>

#include "absl/strings/escaping.h"

namespace weir {
namespace {

// The bytes below are those of release 0.1.0, whose tenants outlive an upgrade of the daemon.
template <typename Message>
Message FromHex(const char* hex) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(absl::HexStringToBytes(hex)));
  return message;
}

std::string ToHex(const google::protobuf::Message& message) {
  return absl::BytesToHexString(message.SerializeAsString());
}

TEST(Codec, KeepsTheReleasedGrant) {
  constexpr char kBytes[] = "0807100118012001280130c801386440e8074880085001";
  const Grant grant{.serial = 7,
                    .hold = true,
                    .freeze = true,
                    .confirm = true,
                    .confirm_lazily = true,
                    .prompt = true,
                    .batch = absl::Microseconds(200),
                    .slice = absl::Microseconds(100),
                    .lease = absl::Seconds(1),
                    .memory_bytes = 1024};
  EXPECT_EQ(ToHex(Encode(grant)), kBytes);
  EXPECT_EQ(Decode(FromHex<proto::Grant>(kBytes)), grant);
}

TEST(Codec, KeepsTheReleasedReport) {
  constexpr char kBytes[] = "08011007180320042a0a080110011a016e2201633204080210093809";
  const Report report = Decode(FromHex<proto::Report>(kBytes));
  EXPECT_TRUE(report.busy);
  EXPECT_EQ(std::tuple(report.quiet, report.launches, report.commands, report.memory_bytes),
            std::tuple(7, 3, 4, 9));
  EXPECT_EQ(report.abilities, (Abilities{true, true, "n", {"c"}}));
  ASSERT_TRUE(report.request);
  EXPECT_EQ(report.request->serial, 2);
  EXPECT_EQ(report.request->remaining, absl::Microseconds(-5));
  EXPECT_EQ(ToHex(Encode(report)), kBytes);
}

TEST(Codec, KeepsTheReleasedHello) {
  constexpr char kBytes[] = "0a01641201441a016e22016a2a080a03636170120131";
  const Hello hello = Decode(FromHex<proto::Hello>(kBytes));
  EXPECT_EQ(hello.device_id + hello.device_name + hello.name + hello.job, "dDnj");
  EXPECT_EQ(hello.terms, (Claim{{"cap", "1"}}));
  EXPECT_EQ(ToHex(Encode(hello)), kBytes);
}

TEST(Codec, BoundsWhatATenantSends) {
  const std::string long_text(1000, 'x');
  Report report{.abilities = {.note = long_text, .unknown_calls = {100, long_text}}};
  report = Decode(Encode(report));
  EXPECT_EQ(report.abilities.note.size(), 256);
  EXPECT_EQ(report.abilities.unknown_calls, std::vector(16, std::string(256, 'x')));
}

}  // namespace
}  // namespace weir
