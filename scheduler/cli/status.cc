#include <algorithm>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "scheduler/base/text.h"
#include "scheduler/cli/client.h"
#include "scheduler/cli/commands.h"

namespace weir {
namespace {

using Row = std::vector<std::string>;

size_t Characters(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

void PrintTable(std::vector<Row> rows) {
  std::vector<size_t> widths(rows[0].size());
  for (Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = Printable(row[column]);
      widths[column] = std::max(widths[column], Characters(row[column]));
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line += "  " + row[column] + std::string(widths[column] - Characters(row[column]), ' ');
    }
    absl::StripTrailingAsciiWhitespace(&line);
    std::puts(line.c_str());
  }
}

Row Describe(const proto::TenantStatus& tenant) {
  std::vector<std::string> remarks = {tenant.reason(), tenant.note()};
  if (!tenant.unknown_calls().empty()) {
    remarks.push_back("unknown calls: " + absl::StrJoin(tenant.unknown_calls(), ", "));
  }
  std::erase(remarks, "");
  return {absl::StrCat(tenant.pid()),
          tenant.name(),
          tenant.class_(),
          absl::StrCat(tenant.priority()),
          absl::StrCat(tenant.weight()),
          tenant.cap() < 1 ? absl::StrCat(tenant.cap() * 100, "%") : "-",
          tenant.state(),
          absl::StrCat(tenant.launches()),
          absl::StrJoin(tenant.preemption(), "+"),
          absl::StrJoin(remarks, "; ")};
}

}  // namespace

absl::Status ShowStatus(bool json) {
  proto::NodeStatus node;
  if (absl::Status status = CallDaemon("Status", proto::StatusRequest(), node); !status.ok()) {
    return status;
  }
  if (json) {
    std::puts(ToJson(node).c_str());
    return absl::OkStatus();
  }
  std::printf("policy: %s\n", Printable(node.policy()).c_str());
  if (node.tenants().empty()) std::puts("no tenants");
  for (const proto::DeviceStatus& device : node.devices()) {
    std::string heading = device.id() + " (" + device.name() + ")";
    if (device.policy() != node.policy()) heading += ", policy " + device.policy();
    if (!device.note().empty()) heading += ": " + device.note();
    std::printf("\n%s\n", Printable(heading).c_str());
    std::vector<Row> rows = {{"PID", "NAME", "CLASS", "PRIORITY", "WEIGHT", "CAP", "STATE",
                              "LAUNCHES", "PREEMPTION", "WHY"}};
    for (const proto::TenantStatus& tenant : node.tenants()) {
      if (tenant.device() == device.id()) rows.push_back(Describe(tenant));
    }
    PrintTable(std::move(rows));
  }
  return absl::OkStatus();
}

}  // namespace weir
