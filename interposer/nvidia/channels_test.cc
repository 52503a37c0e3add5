#include "interposer/nvidia/channels.h"

#include <gtest/gtest.h>

#include <cstring>
#include <string>
#include <vector>

namespace weir::nvidia {
namespace {

constexpr Handle kClient = 1;
constexpr Handle kDevice = 10;
constexpr Handle kSubdevice = 11;
constexpr Handle kCompute = 20;
constexpr Handle kCopy = 30;

using Log = std::vector<std::string>;
Log controls;
uint32_t control_status = 0;
std::string kernel_version;

// Stands in for the kernel.
int Kernel(int, unsigned long request, void* argument) {
  if (_IOC_NR(request) == kFree) controls.emplace_back("free");
  if (_IOC_NR(request) == kCheckVersion) {
    kernel_version.copy(static_cast<VersionCall*>(argument)->version, kernel_version.size());
  }
  if (_IOC_NR(request) != kControl) return 0;
  auto& call = *static_cast<ControlCall*>(argument);
  std::string entry = std::to_string(call.object);
  if (call.command == GetUuid::kCommand) {
    std::strcpy(static_cast<GetUuid*>(call.parameters)->text, "GPU-a");
    return 0;
  }
  if (call.command == GetTimeslice::kCommand) {
    static_cast<GetTimeslice*>(call.parameters)->microseconds = 1024;
    return 0;
  }
  if (call.command == SetTimeslice::kCommand) {
    entry += " slice " + std::to_string(static_cast<SetTimeslice*>(call.parameters)->microseconds);
  } else {
    const auto& disable = *static_cast<DisableChannels*>(call.parameters);
    entry += disable.disable != 0 ? " freeze" : " thaw";
    for (uint32_t i = 0; i < disable.count; ++i) entry += " " + std::to_string(disable.channels[i]);
  }
  controls.push_back(entry);
  call.status = control_status;
  return 0;
}

class ChannelsTest : public testing::Test {
 protected:
  template <class Argument>
  void Call(int number, Argument argument) {
    channels_.Forward(Kernel, 3, _IOWR(kIoctlMagic, number, Argument), &argument);
  }

  void Allocate(Handle parent, Handle object, uint32_t object_class) {
    struct {
      ObjectCall head;
      uint32_t rest[8];
    } call{{kClient, parent, object, object_class}, {}};
    Call(kAllocate, call);
  }

  // What the user-mode driver does as it makes a context.
  void MakeContext(const char* version) {
    control_status = 0;
    kernel_version = version;
    Allocate(0, kClient, 0x41);
    Allocate(kDevice, kSubdevice, kSubdeviceClass);
    for (const Handle group : {kCompute, kCopy}) {
      Allocate(kDevice, group, kGroupClass);
      Allocate(group, group + 1, 0xc86f);
      Allocate(group, group + 2, 0xc86f);
    }
    SetTimeslice native{2048};
    Call(kControl, ControlCall{kClient, kCompute, native.kCommand, 0, &native, sizeof native, 0});
    controls.clear();
  }

  Channels channels_;
};

TEST_F(ChannelsTest, SetsSlicesAndFreezesAndRestoresThem) {
  MakeContext("580.95.05");
  EXPECT_EQ(channels_.Adopt("GPU-a"), "");
  channels_.Apply("GPU-a", {.slice_us = 1, .frozen = true});
  channels_.Apply("GPU-a", {.slice_us = 1, .frozen = true});
  channels_.Apply("GPU-a", {});
  EXPECT_EQ(controls, (Log{"11 freeze 21 22", "20 slice 100", "30 slice 100", "20 slice 2048",
                           "11 thaw 21 22", "30 slice 1024"}));
}

TEST_F(ChannelsTest, ALongSliceIsOnlyForTheComputeGroup) {
  MakeContext("580.95.05");
  channels_.Adopt("GPU-a");
  channels_.Apply("GPU-a", {.slice_us = 200000});
  EXPECT_EQ(controls, Log{"20 slice 200000"});
}

TEST_F(ChannelsTest, LeavesOtherDevicesAlone) {
  MakeContext("580.95.05");
  EXPECT_NE(channels_.Adopt("GPU-b"), "");
  EXPECT_EQ(channels_.Apply("GPU-b", {.slice_us = 100}).groups, 0);
  EXPECT_EQ(controls, Log{});
}

TEST_F(ChannelsTest, RefusesAnUnknownDriver) {
  MakeContext("999.1");
  EXPECT_NE(channels_.Adopt("GPU-a").find("999.1"), std::string::npos);
  channels_.Apply("GPU-a", {.slice_us = 100, .frozen = true});
  EXPECT_EQ(controls, Log{});
}

TEST_F(ChannelsTest, ThawsBeforeAFreeAndThenLetsGo) {
  MakeContext("580.95.05");
  channels_.Adopt("GPU-a");
  channels_.Apply("GPU-a", {.frozen = true});
  Call(kFree, ObjectCall{kClient, kCompute, kCompute + 1, 0});
  EXPECT_EQ(channels_.Apply("GPU-a", {.frozen = true}).groups, 0);
  EXPECT_EQ(controls, (Log{"11 freeze 21 22", "11 thaw 21 22", "free"}));
}

TEST_F(ChannelsTest, ReportsARefusal) {
  MakeContext("580.95.05");
  channels_.Adopt("GPU-a");
  control_status = 0x1b;
  const Channels::Outcome outcome = channels_.Apply("GPU-a", {.slice_us = 100, .frozen = true});
  EXPECT_TRUE(outcome.slice_refused);
  EXPECT_TRUE(outcome.freeze_refused);
}

}  // namespace
}  // namespace weir::nvidia
