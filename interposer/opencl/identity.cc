#include "interposer/opencl/identity.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "interposer/nvidia/gpu_id.h"
#include "interposer/opencl/driver.h"

namespace weir::opencl {
namespace {

constexpr cl_uint kNvidia = 0x10de;
// A longer run of digits is the start of a UUID.
constexpr size_t kLongestIndex = 3;

template <class Getter, class Object>
std::string Text(Getter getter, Object object, cl_uint name) {
  return std::string(absl::StripAsciiWhitespace(QueryText(getter, object, name)));
}

// An id is typed at a shell, so it has no spaces or brackets.
std::string Slug(const std::string& text) {
  std::string slug;
  for (const char letter : text) {
    if (absl::ascii_isalnum(letter)) {
      slug += absl::ascii_tolower(letter);
    } else if (!slug.empty() && slug.back() != '-') {
      slug += '-';
    }
  }
  return std::string(absl::StripSuffix(slug, "-"));
}

// Not abseil's: its escaping and its numbers link in <iostream>, whose constructor would then run
// in every program that weir is preloaded into.
std::string Printable(const std::string& text) {
  std::string printable;
  for (const unsigned char letter : text) {
    char piece[5];
    std::snprintf(piece, sizeof piece, absl::ascii_isprint(letter) ? "%c" : "\\x%02x", letter);
    printable += piece;
  }
  return printable;
}

std::vector<cl_device_id> DevicesOf(cl_platform_id platform) {
  cl_uint count = 0;
  Driver().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  std::vector<cl_device_id> devices(count);
  if (count > 0) {
    Driver().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr);
  }
  return devices;
}

std::vector<PlatformDevice> AllDevices() {
  cl_uint count = 0;
  Driver().clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) Driver().clGetPlatformIDs(count, platforms.data(), nullptr);
  std::vector<PlatformDevice> all;
  for (cl_platform_id platform : platforms) {
    for (cl_device_id device : DevicesOf(platform)) all.push_back({platform, device});
  }
  return all;
}

std::string UuidOf(cl_device_id device) {
  using Uuid = std::array<char, CL_UUID_SIZE_KHR>;
  const Uuid uuid =
      Query<Uuid>(Driver().clGetDeviceInfo, device, CL_DEVICE_UUID_KHR).value_or(Uuid{});
  return uuid != Uuid{} ? nvidia::GpuId(uuid) : "";
}

std::vector<PlatformDevice> Matching(const std::string& wanted) {
  std::vector<PlatformDevice> all = AllDevices();
  char* end = nullptr;
  const size_t index = std::strtoul(wanted.c_str(), &end, 10);
  if (wanted.size() <= kLongestIndex && *end == '\0') {
    // NVIDIA's platform has then applied the index itself.
    const char* cuda = std::getenv("CUDA_VISIBLE_DEVICES");
    for (const PlatformDevice& choice : all) {
      if (cuda != nullptr && cuda == wanted &&
          Query<cl_uint>(Driver().clGetDeviceInfo, choice.device, CL_DEVICE_VENDOR_ID) == kNvidia) {
        return {choice};
      }
    }
    return index < all.size() ? std::vector{all[index]} : std::vector<PlatformDevice>{};
  }
  const bool prefixed =
      absl::StartsWithIgnoreCase(wanted, "GPU-") || absl::StartsWithIgnoreCase(wanted, "MIG-");
  const std::string uuid = "GPU-" + wanted.substr(prefixed ? 4 : 0);
  // Two platforms can offer one card.
  std::vector<std::string> ids;
  std::erase_if(all, [&](const PlatformDevice& choice) {
    const std::string id = Identify(choice.device).id;
    const bool matches = absl::EqualsIgnoreCase(id, wanted) || absl::StartsWithIgnoreCase(id, uuid);
    if (!matches || std::ranges::count(ids, id) > 0) return true;
    ids.push_back(id);
    return false;
  });
  return all;
}

}  // namespace

Identity Identify(cl_device_id device) {
  const cl_icd_dispatch& cl = Driver();
  while (auto* parent = Query<cl_device_id>(cl.clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE)
                            .value_or(nullptr)) {
    device = parent;
  }
  auto* platform =
      Query<cl_platform_id>(cl.clGetDeviceInfo, device, CL_DEVICE_PLATFORM).value_or(nullptr);
  Identity identity{.id = UuidOf(device), .name = Text(cl.clGetDeviceInfo, device, CL_DEVICE_NAME)};
  identity.memory_bytes =
      Query<cl_ulong>(cl.clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE).value_or(0);
  const std::vector<cl_device_id> devices = DevicesOf(platform);
  identity.index = static_cast<int>(std::ranges::find(devices, device) - devices.begin());
  if (identity.id.empty()) {
    identity.id = Slug(Text(cl.clGetPlatformInfo, platform, CL_PLATFORM_NAME)) + "/" +
                  Slug(identity.name) + "/" + std::to_string(identity.index);
  }
  identity.is_cpu = PlatformDevice{platform, device}.Is(CL_DEVICE_TYPE_CPU);
  const std::string version = Text(cl.clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
  identity.takes_gates = cl.clEnqueueBarrierWithWaitList != nullptr &&
                         !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1");
  return identity;
}

bool PlatformDevice::Is(cl_device_type type) const {
  if (device == nullptr) return false;
  const auto own = Query<cl_device_type>(Driver().clGetDeviceInfo, device, CL_DEVICE_TYPE);
  return (type & (own.value_or(0) | CL_DEVICE_TYPE_DEFAULT)) != 0;
}

std::optional<PlatformDevice> ChosenDevice() {
  static constinit std::atomic<const PlatformDevice*> chosen{nullptr};
  const PlatformDevice* known = chosen.load();
  if (known != nullptr) return *known;

  const char* variable = std::getenv("WEIR_DEVICE");
  const std::string wanted(absl::StripAsciiWhitespace(variable != nullptr ? variable : ""));
  if (wanted.empty()) return std::nullopt;
  const std::vector<PlatformDevice> matches = Matching(wanted);
  auto choice =
      std::make_unique<PlatformDevice>(matches.size() == 1 ? matches.front() : PlatformDevice{});
  if (!chosen.compare_exchange_strong(known, choice.get())) return *known;
  if (matches.size() != 1) {
    std::fprintf(stderr, "weir: the device '%s' matches %s OpenCL device, so none is visible\n",
                 Printable(wanted).c_str(), matches.empty() ? "no" : "more than one");
  }
  return *choice.release();
}

}  // namespace weir::opencl
