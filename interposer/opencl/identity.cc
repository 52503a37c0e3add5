#include "interposer/opencl/identity.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "interposer/opencl/driver.h"

namespace weir::opencl {
namespace {

constexpr cl_uint kNvidia = 0x10de;
// A longer run of digits is the start of a UUID.
constexpr size_t kLongestIndex = 3;

template <class Getter, class Object>
std::string Text(Getter getter, Object object, cl_uint name) {
  size_t size = 0;
  if (getter(object, name, 0, nullptr, &size) != CL_SUCCESS) return "";
  std::vector<char> text(size + 1);
  getter(object, name, size, text.data(), nullptr);
  return std::string(absl::StripAsciiWhitespace(text.data()));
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

std::vector<cl_device_id> DevicesOf(cl_platform_id platform) {
  cl_uint count = 0;
  Driver().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  std::vector<cl_device_id> devices(count);
  if (count > 0) {
    Driver().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr);
  }
  return devices;
}

std::vector<Choice> AllDevices() {
  cl_uint count = 0;
  Driver().clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) Driver().clGetPlatformIDs(count, platforms.data(), nullptr);
  std::vector<Choice> all;
  for (cl_platform_id platform : platforms) {
    for (cl_device_id device : DevicesOf(platform)) all.push_back({platform, device});
  }
  return all;
}

std::string UuidOf(cl_device_id device) {
  using Uuid = std::array<char, CL_UUID_SIZE_KHR>;
  const Uuid uuid =
      Query<Uuid>(Driver().clGetDeviceInfo, device, CL_DEVICE_UUID_KHR).value_or(Uuid{});
  if (uuid == Uuid{}) return "";
  std::string text = absl::BytesToHexString({uuid.data(), uuid.size()});
  for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
  return "GPU-" + text;
}

std::vector<Choice> Matching(const std::string& wanted) {
  std::vector<Choice> all = AllDevices();
  if (size_t index = 0; wanted.size() <= kLongestIndex && absl::SimpleAtoi(wanted, &index)) {
    // NVIDIA's platform has then applied the index itself.
    const char* cuda = std::getenv("CUDA_VISIBLE_DEVICES");
    for (const Choice& choice : all) {
      if (cuda != nullptr && cuda == wanted &&
          Query<cl_uint>(Driver().clGetDeviceInfo, choice.device, CL_DEVICE_VENDOR_ID) == kNvidia) {
        return {choice};
      }
    }
    return index < all.size() ? std::vector{all[index]} : std::vector<Choice>{};
  }
  const bool prefixed =
      absl::StartsWithIgnoreCase(wanted, "GPU-") || absl::StartsWithIgnoreCase(wanted, "MIG-");
  const std::string uuid = "GPU-" + wanted.substr(prefixed ? 4 : 0);
  // Two platforms can offer one card.
  std::vector<std::string> ids;
  std::erase_if(all, [&](const Choice& choice) {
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
  if (identity.id.empty()) {
    const std::vector<cl_device_id> devices = DevicesOf(platform);
    identity.id = absl::StrCat(Slug(Text(cl.clGetPlatformInfo, platform, CL_PLATFORM_NAME)), "/",
                               Slug(identity.name), "/",
                               std::ranges::find(devices, device) - devices.begin());
  }
  identity.is_cpu = Choice{platform, device}.Is(CL_DEVICE_TYPE_CPU);
  const std::string version = Text(cl.clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
  identity.takes_gates = cl.clEnqueueBarrierWithWaitList != nullptr &&
                         !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1");
  return identity;
}

bool Choice::Is(cl_device_type type) const {
  if (device == nullptr) return false;
  const auto own = Query<cl_device_type>(Driver().clGetDeviceInfo, device, CL_DEVICE_TYPE);
  return (type & (own.value_or(0) | CL_DEVICE_TYPE_DEFAULT)) != 0;
}

std::optional<Choice> ChosenDevice() {
  static constinit std::atomic<const Choice*> chosen{nullptr};
  const Choice* known = chosen.load();
  if (known != nullptr) return *known;

  const char* variable = std::getenv("WEIR_DEVICE");
  const std::string wanted(absl::StripAsciiWhitespace(variable != nullptr ? variable : ""));
  if (wanted.empty()) return std::nullopt;
  const std::vector<Choice> matches = Matching(wanted);
  auto choice = std::make_unique<Choice>(matches.size() == 1 ? matches.front() : Choice{});
  if (!chosen.compare_exchange_strong(known, choice.get())) return *known;
  if (matches.size() != 1) {
    std::fprintf(stderr, "weir: the device '%s' matches %s OpenCL device, so none is visible\n",
                 absl::CHexEscape(wanted).c_str(), matches.empty() ? "no" : "more than one");
  }
  return *choice.release();
}

}  // namespace weir::opencl
