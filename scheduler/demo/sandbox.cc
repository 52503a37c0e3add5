#include "scheduler/demo/sandbox.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "scheduler/demo/workload/shape.h"

namespace weir::demo {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kPoll = absl::Milliseconds(20);
constexpr char kWorkload[] = "lib/weir/weir-workload";

// Waits for the last holder of the pipe's other end to go. In a session of its own, it outlives a
// signal to the whole process group.
[[noreturn]] void RunJanitor(int pipe, const std::string& folder) {
  setsid();
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  char byte = 0;
  while (read(pipe, &byte, 1) > 0) continue;
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  _exit(0);
}

Words WorkloadCommand(Words arguments) {
  arguments.insert(arguments.begin(), TreeFile(kWorkload));
  return arguments;
}

}  // namespace

std::string TreeFile(const std::string& path) {
  std::error_code ignored;
  return (fs::read_symlink("/proc/self/exe", ignored).parent_path() / "../.." / path)
      .lexically_normal();
}

absl::StatusOr<std::string> RunWeir(Words arguments, const Environment& changes) {
  const std::string name = "weir " + arguments.front();
  arguments.insert(arguments.begin(), TreeFile("bin/weir"));
  return Child(name, arguments, changes).Finish();
}

absl::StatusOr<NodeView> ReadStatus(const Environment& changes) {
  const absl::StatusOr<std::string> text = RunWeir({"status", "--json"}, changes);
  WEIR_RETURN_IF_ERROR(text.status());
  try {
    const auto status = nlohmann::json::parse(*text);
    NodeView node{.policy = status.at("policy"), .tenants = {}};
    for (const nlohmann::json& tenant : status.at("tenants")) {
      node.tenants.push_back({.pid = tenant.at("pid"),
                              .name = tenant.at("name"),
                              .note = tenant.at("note"),
                              .preemption = tenant.at("preemption"),
                              .slice_us = tenant.at("slice_us"),
                              .launches = tenant.at("launches")});
    }
    return node;
  } catch (const nlohmann::json::exception& error) {
    return absl::InternalError(absl::StrCat("cannot read weir status: ", error.what()));
  }
}

std::string Title(const std::string& api) { return api == "cuda" ? "CUDA" : "OpenCL"; }

absl::StatusOr<std::unique_ptr<Sandbox>> Sandbox::Make() {
  // A socket's path has room for about a hundred bytes.
  std::string parent(absl::NullSafeStringView(std::getenv("TMPDIR")));
  if (parent.empty() || parent.size() > 70) parent = "/tmp";
  std::string folder = parent + "/weir-XXXXXX";
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return SystemError("cannot make a pipe");
  const Fd watched(ends[0]);
  // Every child inherits this end, so the folder outlasts all that might write to it.
  Fd leash(fcntl(Fd(ends[1]).get(), F_DUPFD, 3));
  if (mkdtemp(folder.data()) == nullptr) return SystemError("cannot make a folder in " + parent);
  const pid_t janitor = fork();
  if (janitor == 0) {
    close(leash.get());
    RunJanitor(watched.get(), folder);
  }
  if (janitor < 0) {
    absl::Status status = SystemError("cannot start a process");
    rmdir(folder.c_str());
    return status;
  }
  return std::unique_ptr<Sandbox>(new Sandbox(folder, std::move(leash), janitor));
}

Sandbox::Sandbox(const std::string& folder, Fd leash, pid_t janitor)
    : leash_(std::move(leash)), janitor_(janitor) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (absl::StartsWith(*entry, "WEIR_")) environment_[{*entry, std::strcspn(*entry, "=")}] = "";
  }
  environment_["WEIR_SOCKET"] = folder + "/weir.sock";
  // Drivers would leave the compiled kernel in the user's home.
  for (const char* cache : {"POCL_CACHE_DIR", "CUDA_CACHE_PATH"}) {
    if (std::getenv(cache) == nullptr) environment_[cache] = folder + "/cache";
  }
}

Sandbox::~Sandbox() {
  daemon_.reset();
  leash_ = Fd();
  // A process that is stuck in a driver, or that a driver started, may keep the janitor waiting.
  const absl::Time deadline = MonotonicNow() + absl::Seconds(5);
  while (waitpid(janitor_, nullptr, WNOHANG) == 0 && MonotonicNow() < deadline) {
    absl::SleepFor(absl::Milliseconds(1));
  }
}

absl::Status Sandbox::StartDaemon() {
  daemon_.emplace("the private daemon",
                  Words{TreeFile("bin/weir"), "daemon", "--config", "/dev/null"}, environment_);
  const absl::Time deadline = MonotonicNow() + kPatience;
  while (true) {
    WEIR_RETURN_IF_ERROR(daemon_->Alive());
    absl::Status status = Connect(environment_.at("WEIR_SOCKET")).status();
    if (status.ok() || MonotonicNow() > deadline) return status;
    absl::SleepFor(kPoll);
  }
}

absl::Status Sandbox::Weir(const Words& arguments) const {
  return RunWeir(arguments, environment_).status();
}

Child Sandbox::Plain(const std::string& name, const Words& arguments) const {
  Environment changes = environment_;
  changes["WEIR_DISABLE"] = "1";
  return {name, WorkloadCommand(arguments), changes};
}

Child Sandbox::Tenant(const std::string& name, const std::string& class_name,
                      const Device& device) const {
  Words command = WorkloadCommand(Open(device));
  command.insert(command.begin(), {TreeFile("bin/weir"), "run", "--class", class_name, "--"});
  return {name, command, environment_};
}

Child Sandbox::Layered(const std::string& name, const Device& device) const {
  Environment changes = environment_;
  changes["LD_PRELOAD"] = "";
  changes["OPENCL_LAYERS"] = TreeFile("lib/weir/libweir.so");
  return {name, WorkloadCommand(Open(device)), changes};
}

absl::StatusOr<TenantView> Sandbox::Watch(
    const Child& child, absl::Duration limit,
    const std::function<bool(const TenantView&)>& wanted) const {
  for (const absl::Time deadline = MonotonicNow() + limit;; absl::SleepFor(kPoll)) {
    const bool last = MonotonicNow() >= deadline;
    const absl::StatusOr<NodeView> node = ReadStatus(environment_);
    WEIR_RETURN_IF_ERROR(node.status());
    const auto found = std::ranges::find(node->tenants, child.pid(), &TenantView::pid);
    if (found != node->tenants.end() && (last || !wanted || wanted(*found))) return *found;
    if (last) return absl::NotFoundError("the workload ran, but never joined the daemon");
  }
}

Words Open(const Device& device) { return {device.api, absl::StrCat(device.index)}; }

absl::StatusOr<uint32_t> Calibrate(Child& workload) {
  workload.Send(absl::StrCat("calibrate ", workload::kKernelUs));
  const absl::StatusOr<Words> reply = workload.Expect("rounds", 1);
  WEIR_RETURN_IF_ERROR(reply.status());
  return std::stoul(reply->front());
}

}  // namespace weir::demo
