#include "cli/sandbox/device_flags.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/units.h"

namespace weir::cli {

Flag DeviceFlags::ApiFlag(const char* help) {
  return {"--api", "auto|cuda|opencl", help, [this](const std::string& text) {
            api = absl::AsciiStrToLower(text);
            const bool known = api == "auto" || api == "cuda" || api == "opencl";
            return known ? absl::OkStatus() : Expected("auto, cuda or opencl", text);
          }};
}

Flag DeviceFlags::DeviceFlag(const char* help) {
  return {"--device", "N", help, [this](const std::string& text) {
            uint32_t index = 0;
            if (!absl::SimpleAtoi(text, &index)) return Expected("a number from 0", text);
            device = index;
            return absl::OkStatus();
          }};
}

}  // namespace weir::cli
