// What keeps one user from another: access, quotas, frames, and the bound on an owner's weights.

#include <gtest/gtest.h>

#include "absl/strings/match.h"
#include "scheduler/core/rig.h"
#include "scheduler/server/frames.h"
#include "scheduler/server/node/access.h"
#include "scheduler/server/quotas.h"

namespace weir {
namespace {

using namespace std::string_literals;

const Peer kUser{{}, 60001, {60001}};

TEST(Access, APeerThatWasNeverFilledInHasNoRights) {
  const Access access{Config()};
  EXPECT_FALSE(access.IsAdmin(Peer()));
  EXPECT_FALSE(access.Admit(Peer(), {{"class", "realtime"}}).ok());
}
const absl::Time kStart = absl::UnixEpoch() + absl::Hours(1);

std::string Refusal(const Access& access, const Claim& claim) {
  return std::string(access.Admit(kUser, claim).status().message());
}

TEST(Access, MatchesCgroupsByWholeNames) {
  EXPECT_TRUE(MatchesCgroup("/system.slice/a-*.service", "/system.slice/a-1.service/child"));
  EXPECT_TRUE(MatchesCgroup("*pod1-2*", "/../../kubepods-pod1_2.slice/c"));
  EXPECT_TRUE(MatchesCgroup("slurm/uid_7", "/x/slurm/uid_7/job_1"));
  EXPECT_TRUE(MatchesCgroup("/system-a-b.slice/", "/system-a\\x2db.slice"));
  EXPECT_FALSE(MatchesCgroup("slurm/uid_7", "/slurm/uid_77"));
  EXPECT_FALSE(MatchesCgroup("/a.service", "/system.slice/a.service"));
  EXPECT_FALSE(MatchesCgroup("/a/b", "/a"));
  EXPECT_FALSE(MatchesCgroup("a.service", "/user.slice/user@5.service/app.slice/a.service"));
}

TEST(Access, AClassIsACeiling) {
  const Access access(*ParseConfig(R"(
    class.normal = {memory = "8G", cap = "50%"}
    class.big.memory = "80G"
    class.heavy = {memory = "8G", cap = "50%", weight = 4}
    class.tiny = {memory = "1G", cap = "10%"})",
                                   ""));
  EXPECT_EQ(Refusal(access, {{"memory", "4G"}}), "");
  EXPECT_EQ(Refusal(access, {{"class", "tiny"}}), "");
  EXPECT_TRUE(absl::StrContains(Refusal(access, {{"memory", "none"}}), "more memory"));
  EXPECT_TRUE(absl::StrContains(Refusal(access, {{"cap", "51%"}}), "a higher cap"));
  EXPECT_TRUE(absl::StrContains(Refusal(access, {{"class", "big"}}), "class big"));
  EXPECT_TRUE(absl::StrContains(Refusal(access, {{"class", "heavy"}}), "class heavy"));
  EXPECT_NE(Refusal(access, {{"class", "background"}, {"priority", "0"}}), "");
  EXPECT_EQ(access.Salvage(kUser, {{"cap", "51%"}, {"memory", "4G"}}), (Claim{{"memory", "4G"}}));

  EXPECT_EQ(access.Admit(kUser, {{"cap", "50%"}}, {{"class", "tiny"}})->entitlement.terms.cap, 0.1);
  EXPECT_EQ(access.Admit(kUser, {{"weight", "100"}})->entitlement.owners_weight, 1);
  EXPECT_GT(access.Admit(kUser, {}, {{"weight", "100"}})->entitlement.owners_weight, 100);
}

TEST(Quotas, ARateRefillsUpToItsBurst) {
  Quotas quotas;
  quotas.SetLimits({.connections = 10, .calls_per_second = 5});
  const auto drain = [&](uid_t user, int seconds) {
    int calls = 0;
    while (quotas.Spend(kStart + absl::Seconds(seconds), user, Quotas::kCalls, 1).ok()) ++calls;
    return calls;
  };
  EXPECT_EQ(drain(1, 0), 20);
  EXPECT_EQ(drain(2, 0), 20);
  EXPECT_EQ(drain(1, 1), 5);
  EXPECT_EQ(drain(1, 1000), 20);
  EXPECT_EQ(quotas.refusals().at("calls"), 4);
}

TEST(Quotas, TimeIsOwedUntilItIsPaidBack) {
  Quotas quotas;
  EXPECT_TRUE(quotas.Spend(kStart, 1, Quotas::kCallTime, 3).ok());
  EXPECT_FALSE(quotas.Spend(kStart + absl::Seconds(4), 1, Quotas::kCallTime, 0).ok());
  EXPECT_TRUE(quotas.Spend(kStart + absl::Seconds(6), 1, Quotas::kCallTime, 0).ok());
}

TEST(Quotas, GreedyUsersLeaveRoomForTheNextAndForAdmins) {
  Quotas quotas;
  quotas.SetCapacity(1600);
  const auto fill = [&](uid_t user, bool admin) {
    int taken = 0;
    for (; quotas.MayTake(kStart, user, admin, Quotas::kConnections).ok(); ++taken) {
      quotas.Take(user, Quotas::kConnections, 1);
    }
    return taken;
  };
  EXPECT_EQ(fill(1, false), 750);
  EXPECT_EQ(fill(2, false), 375);
  for (uid_t user = 3; user < 100; ++user) fill(user, false);
  EXPECT_EQ(fill(0, true), 100);
}

std::string Data(const std::string& payload) {
  return "\0\0"s + static_cast<char>(payload.size()) + "\0\0\0\0\0\1"s + payload;
}

TEST(Frames, FindsALengthWhereverTheBytesAreCut) {
  const std::string good = std::string(24, 'p') + Data("\0\0\0\0\3ab"s) + Data("c\0\0\0\0\0\0\0"s);
  for (size_t piece = 1; piece <= good.size(); ++piece) {
    for (const bool fits : {true, false}) {
      const std::string bytes = good + Data(fits ? "\1\0\0"s : "\1\0\1"s);
      FrameReader reader;
      double cost = 0;
      for (size_t at = 0; at < bytes.size(); at += piece) {
        cost += reader.Read(bytes.substr(at, piece));
      }
      EXPECT_EQ(reader.fault() == nullptr, fits) << piece;
      // Three messages, two frames that continue one, and the bytes.
      EXPECT_EQ(cost, 5 + static_cast<double>(bytes.size()) / 256);
    }
  }
}

Rig::Program Owned(uint32_t owner, double weight, const std::string& job = "") {
  return {.entitlement = {.terms = {.weight = weight}, .owner = owner, .owners_weight = 1},
          .job = job};
}

double Share(Rig& rig, TenantId id) {
  rig.Run(absl::Seconds(2));
  return rig.Shares(absl::Seconds(8))[id];
}

TEST(Owners, NeitherWeightNorNumberCrowdsAnotherOut) {
  for (const char* policy : {"priority", "fair"}) {
    for (const auto& [count, weight, job] :
         {std::tuple(1, 10000, ""), std::tuple(8, 1, ""), std::tuple(8, 1, "one job")}) {
      Rig rig(policy);
      const TenantId modest = rig.Start(Owned(1, 1));
      for (int n = 0; n < count; ++n) rig.Start(Owned(2, weight, job));
      EXPECT_NEAR(Share(rig, modest), 0.5, 0.05) << policy << count << job;
    }
  }
}

TEST(Owners, OwnJobsKeepTheirProportionsAndIdleOnesCostNothing) {
  Rig rig;
  rig.Start(Owned(1, 1));
  const TenantId heavy = rig.Start(Owned(2, 3));
  rig.Start(Owned(2, 1));
  Rig::Program idle = Owned(2, 1);
  idle.kernels = 1;
  idle.gap = absl::Hours(1);
  for (int n = 0; n < 5; ++n) rig.Start(idle);
  EXPECT_NEAR(Share(rig, heavy), 0.375, 0.03);
}

TEST(Owners, EqualUsersAreLeftToTheDriver) {
  Rig rig;
  const TenantId first = rig.Start(Owned(1, 1));
  rig.Start(Owned(2, 1));
  rig.Run(absl::Seconds(2));
  EXPECT_EQ(rig[first].sent, Grant{.serial = 1});
}

}  // namespace
}  // namespace weir
