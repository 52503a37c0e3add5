#include "scheduler/observe/picture.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "scheduler/base/text.h"
#include "scheduler/cli/client.h"
#include "scheduler/observe/meter.h"
#include "scheduler/observe/nvml.h"
#include "scheduler/observe/view.h"

namespace weir::observe {
namespace {

void PrintJson(const Picture& picture) {
  const auto convert = [](const auto& message) {
    return nlohmann::ordered_json::parse(ToJson(message));
  };
  nlohmann::ordered_json node = convert(picture.node);
  for (size_t index = 0; index < picture.usage.size(); ++index) {
    node["tenants"][index].update(convert(picture.usage[index]));
  }
  node.update(convert(picture.outsiders));
  std::puts(node.dump(2, ' ', /*ensure_ascii=*/true).c_str());
}

void PrintText(const Picture& picture) {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  const auto paint = demo::Palette::For(STDOUT_FILENO);
  for (const Line& line : Render(picture, size.ws_col > 0 ? size.ws_col : kAnyWidth)) {
    std::string text;
    for (const Span& span : line) text += span.ink ? paint(*span.ink, span.text) : span.text;
    std::puts(text.c_str());
  }
}

}  // namespace

absl::StatusOr<Picture> TakePicture(bool exact) {
  proto::LookRequest request;
  request.set_exact(exact);
  proto::LookReply reply;
  if (absl::Status status = CallDaemon("/weir.proto.Observe/Look", request, reply); !status.ok()) {
    return status;
  }
  Picture picture;
  if (!picture.node.ParseFromString(reply.status()) ||
      picture.node.tenants_size() != reply.usage_size()) {
    return absl::DataLossError("the daemon's answer is malformed");
  }
  picture.usage.assign(reply.usage().begin(), reply.usage().end());
  picture.outsiders = FindOutsiders(picture.node);
  return picture;
}

absl::Status ShowStatus(bool json, bool exact) {
  absl::StatusOr<Picture> picture = TakePicture(exact);
  for (size_t second = 0; exact && picture.ok() && second <= Meter::kWindow; ++second) {
    absl::SleepFor(absl::Milliseconds(1020));
    picture = TakePicture(exact);
  }
  if (picture.ok()) (json ? PrintJson : PrintText)(*picture);
  return picture.status();
}

}  // namespace weir::observe
