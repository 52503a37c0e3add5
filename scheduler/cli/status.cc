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
  std::map<std::string, std::vector<Row>> devices;
  for (const proto::TenantStatus& tenant : node.tenants()) {
    std::vector<Row>& rows = devices[tenant.device() + " (" + tenant.device_name() + ")"];
    if (rows.empty()) {
      rows.push_back({"PID", "NAME", "CLASS", "PRIORITY", "WEIGHT", "CAP", "STATE", "LAUNCHES",
                      "PREEMPTION", "WHY"});
    }
    rows.push_back(Describe(tenant));
  }
  for (const auto& [device, rows] : devices) {
    std::printf("\n%s\n", Printable(device).c_str());
    PrintTable(rows);
  }
  return absl::OkStatus();
}

}  // namespace weir
