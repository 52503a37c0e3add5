// This folder shows who has each device and why. Here it adds its commands to `weir`, and its
// services to the daemon.

#include "scheduler/cli/command_line.h"
#include "scheduler/observe/picture.h"
#include "scheduler/observe/recorder.h"
#include "scheduler/observe/table.h"
#include "scheduler/observe/timeline.h"
#include "scheduler/observe/top.h"

namespace weir::observe {
namespace {

absl::Status Start(Host& host, const std::string& metrics_address) {
  absl::StatusOr<std::shared_ptr<Exporter>> exporter = std::shared_ptr<Exporter>();
  if (!metrics_address.empty()) exporter = Exporter::Listen(metrics_address);
  if (!exporter.ok()) return exporter.status();
  static Monitor& monitor = *new Monitor(host, *exporter);
  host.router().Unary<proto::LookRequest, proto::LookReply>(
      "/weir.proto.Observe/Look", std::bind_front(&Monitor::Look, &monitor));
  ServeTraces(host, monitor);
  return absl::OkStatus();
}

void Define(CommandLine& cli) {
  static struct {
    bool json = false;
    bool exact = false;
    std::string file;
    std::string seconds;
    std::string metrics;
  } given;
  constexpr char kExact[] = "Have all tenants report each burst meanwhile, at a small cost to them";

  cli.AddCommand("status", "Show who has each device, and why any tenant is held",
                 [] {
                   UseUtf8();
                   return ShowStatus(given.json, given.exact);
                 })
      .Switch("--json", "Print JSON", given.json)
      .Switch("--exact", kExact, given.exact)
      .Footer("With --exact it measures for six seconds.");
  cli.AddCommand("top", "Show who has each device, live",
                 [] {
                   UseUtf8();
                   return Top(given.exact);
                 })
      .Switch("--exact", kExact, given.exact)
      .Footer("q quits, and the arrow keys scroll. Without a terminal it prints once.");
  cli.AddCommand("trace", "Record the node's timeline, for the Perfetto UI",
                 [] { return Trace(given.file, given.seconds, given.exact); })
      .Required("-o,--output", "FILE", "Where to write it, as JSON", given.file)
      .Optional("--seconds", "N", "How long to record; otherwise until Ctrl-C", given.seconds)
      .Switch("--exact", kExact, given.exact);
  cli.ExtendDaemon([](Host& host) { return Start(host, given.metrics); })
      .Optional("--metrics", "HOST:PORT", "Serve Prometheus metrics there", given.metrics);
}

const Extension kExtension(Define);

}  // namespace
}  // namespace weir::observe
