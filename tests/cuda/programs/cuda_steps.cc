// The driver calls that a script can make. Objects have names of the script's choosing. The streams
// `null`, `legacy` and `per-thread` always exist, and a tally is made by its first use.

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "tests/cuda/kernels.h"
#include "tests/cuda/programs/driver.h"
#include "tests/cuda/programs/script.h"

namespace weir::test {
namespace {

template <class T>
class Named {
 public:
  T& operator[](const std::string& name) {
    const std::lock_guard lock(mutex_);
    return objects_[name];
  }

 private:
  std::mutex mutex_;
  std::map<std::string, T> objects_;
};

// Pinned by the first context, and again by the next if that one goes.
alignas(4096) std::array<Tally, 1024> tallies;
std::atomic<size_t> tallies_used;

// A tally, and what it should say once all that was submitted has run.
struct Account {
  Tally* tally = &tallies.at(tallies_used++);
  std::atomic<uint32_t> submitted;
  std::atomic<uint32_t> digest;

  void Expect(uint32_t value) {
    digest = Digest(digest, value);
    ++submitted;
  }
};

struct Context {
  CUcontext handle = nullptr;
  CUfunction step = nullptr;
  CUfunction meet = nullptr;
};

struct Graph {
  CUgraphExec executable = nullptr;
  std::vector<std::pair<Account*, uint32_t>> steps;
  size_t nodes = 0;
  size_t edges = 0;
};

struct Objects {
  Named<Account> accounts;
  Named<Context> contexts;
  Named<CUstream> streams;
  Named<CUevent> events;
  Named<Graph> graphs;
};

Objects& objects() {
  static auto* const all = new Objects;
  return *all;
}

thread_local const Context* current = nullptr;
thread_local Graph* capturing = nullptr;

void Use(const Context& context) {
  CU(cuCtxSetCurrent(context.handle));
  current = &context;
}

void Load(Context& context) {
  Use(context);
  const CUresult pinned = driver().cuMemHostRegister(
      &tallies, sizeof tallies, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  if (pinned != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) Check(pinned, "cuMemHostRegister");
  CUmodule module = nullptr;
  CU(cuModuleLoadData(&module, kPtx));
  CU(cuModuleGetFunction(&context.step, module, "step"));
  CU(cuModuleGetFunction(&context.meet, module, "meet"));
}

CUresult Launch(const std::string& kind, CUfunction function, CUstream stream, void** arguments,
                unsigned threads = 1) {
  if (kind == "cooperative") {
    return driver().cuLaunchCooperativeKernel(function, 1, 1, 1, threads, 1, 1, 0, stream,
                                              arguments);
  }
  if (kind == "ex") {
    const CUlaunchConfig config{1, 1, 1, threads, 1, 1, 0, stream, nullptr, 0};
    return driver().cuLaunchKernelEx(&config, function, arguments, nullptr);
  }
  if (kind != "plain") Die("no such kind of launch: " + kind);
  return driver().cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr);
}

// launch STREAM [TALLY [COUNT [MICROS [plain|ex|cooperative]]]]
void LaunchSteps(const Words& given) {
  Words words = {"", "", "work", "1", "0", "plain"};
  std::ranges::copy(given, words.begin());
  CUstream stream = StreamNamed(words[1]);
  Account& account = objects().accounts[words[2]];
  uint32_t micros = std::stoi(words[4]);
  for (int left = std::stoi(words[3]); left > 0; --left) {
    uint32_t value = account.submitted + left;
    void* arguments[] = {&account.tally, &value, &micros};
    Check(Launch(words[5], current->step, stream, arguments), "launch");
    if (capturing != nullptr) {
      capturing->steps.emplace_back(&account, value);
    } else {
      account.Expect(value);
    }
  }
}

void AddContextSteps(Script& script) {
  // primary CONTEXT DEVICE
  script.steps["primary"] = [](const Words& w) {
    Context& context = objects().contexts[w.at(1)];
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&context.handle, std::stoi(w.at(2))));
    Load(context);
  };
  // create CONTEXT DEVICE [old]
  script.steps["create"] = [](const Words& w) {
    Context& context = objects().contexts[w.at(1)];
    CU(cuInit(0));
    if (w.size() > 3) {
      CU(cuCtxCreate_v2(&context.handle, 0, std::stoi(w[2])));
    } else {
      CU(cuCtxCreate_v4(&context.handle, nullptr, 0, std::stoi(w.at(2))));
    }
    Load(context);
  };
  script.steps["init"] = [](const Words&) { CU(cuInit(0)); };
  script.steps["use"] = [](const Words& w) { Use(objects().contexts[w.at(1)]); };
  script.steps["end"] = [](const Words& w) {
    CU(cuCtxDestroy(objects().contexts[w.at(1)].handle));
  };
  script.steps["reset"] = [](const Words& w) { CU(cuDevicePrimaryCtxReset(std::stoi(w.at(1)))); };
  script.steps["release"] = [](const Words& w) {
    CU(cuDevicePrimaryCtxRelease(std::stoi(w.at(1))));
  };
  script.questions["devices"] = [](const Words&) {
    int count = 0;
    if (driver().cuInit(0) == CUDA_SUCCESS) CU(cuDeviceGetCount(&count));
    std::string names;
    for (int device = 0; device < count; ++device) {
      char name[256];
      CU(cuDeviceGetName(name, sizeof name, device));
      names += (device > 0 ? "," : "") + std::string(name);
    }
    return names;
  };
}

void AddStreamSteps(Script& script) {
  // stream STREAM [blocking|urgent]
  script.steps["stream"] = [](const Words& w) {
    CUstream* stream = &objects().streams[w.at(1)];
    if (w.back() == "urgent") return CU(cuStreamCreateWithPriority(stream, 0, -1));
    CU(cuStreamCreate(stream, w.size() > 2 ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING));
  };
  script.steps["destroy"] = [](const Words& w) { CU(cuStreamDestroy(StreamNamed(w.at(1)))); };
  // sync [STREAM]
  script.steps["sync"] = [](const Words& w) {
    if (w.size() == 1) return CU(cuCtxSynchronize());
    CU(cuStreamSynchronize(StreamNamed(w[1])));
  };
  script.steps["event"] = [](const Words& w) {
    CU(cuEventCreate(&objects().events[w.at(1)], CU_EVENT_DISABLE_TIMING));
  };
  // record EVENT STREAM
  script.steps["record"] = [](const Words& w) {
    CU(cuEventRecord(objects().events[w.at(1)], StreamNamed(w.at(2))));
  };
  // wait STREAM EVENT
  script.steps["wait"] = [](const Words& w) {
    CU(cuStreamWaitEvent(StreamNamed(w.at(1)), objects().events[w.at(2)], 0));
  };
  script.steps["sync-event"] = [](const Words& w) {
    CU(cuEventSynchronize(objects().events[w.at(1)]));
  };
  // wait-flag STREAM TALLY: the program's own wait, which `raise` ends.
  script.steps["wait-flag"] = [](const Words& w) {
    const auto flag = reinterpret_cast<CUdeviceptr>(&objects().accounts[w.at(2)].tally->started);
    CU(cuStreamWaitValue32(StreamNamed(w.at(1)), flag, 1, CU_STREAM_WAIT_VALUE_GEQ));
  };
}

void AddKernelSteps(Script& script) {
  script.steps["launch"] = LaunchSteps;
  // bad-launch STREAM KIND: a launch that the driver must refuse.
  script.steps["bad-launch"] = [](const Words& w) {
    uint32_t zero = 0;
    void* arguments[] = {&objects().accounts["work"].tally, &zero, &zero};
    const CUresult result = Launch(w.at(2), current->step, StreamNamed(w.at(1)), arguments, 4096);
    if (result != CUDA_ERROR_INVALID_VALUE) Die("a bad launch returned " + std::to_string(result));
  };
  // meet STREAM MINE THEIRS
  script.steps["meet"] = [](const Words& w) {
    void* arguments[] = {&objects().accounts[w.at(2)].tally, &objects().accounts[w.at(3)].tally};
    Check(Launch("plain", current->meet, StreamNamed(w.at(1)), arguments), "meet");
  };
  // host-raise STREAM TALLY: the same as `raise`, from a host function in the stream.
  script.steps["host-raise"] = [](const Words& w) {
    const CUhostFn raise = [](void* tally) { static_cast<Tally*>(tally)->started = 1; };
    CU(cuLaunchHostFunc(StreamNamed(w.at(1)), raise, objects().accounts[w.at(2)].tally));
  };
  // For a tally whose kernels have all finished.
  script.steps["clear"] = [](const Words& w) {
    Tally& tally = *objects().accounts[w.at(1)].tally;
    tally.started = tally.finished = tally.digest = 0;
  };
  script.questions["raise"] = [](const Words& w) {
    objects().accounts[w.at(1)].tally->started = 1;
    return "ok";
  };
  script.questions["peek"] = [](const Words& w) {
    const Account& account = objects().accounts[w.at(1)];
    std::string answer;
    for (const auto* word : {&account.submitted, &std::as_const(account.tally->finished),
                             &std::as_const(account.tally->started),
                             &std::as_const(account.tally->digest), &account.digest}) {
      answer += std::to_string(word->load()) + " ";
    }
    return answer;
  };
}

void AddGraphSteps(Script& script) {
  // capture GRAPH STREAM, in global mode
  script.steps["capture"] = [](const Words& w) {
    capturing = &objects().graphs[w.at(1)];
    capturing->steps.clear();
    CU(cuStreamBeginCapture(StreamNamed(w.at(2)), CU_STREAM_CAPTURE_MODE_GLOBAL));
  };
  // instantiate STREAM
  script.steps["instantiate"] = [](const Words& w) {
    Graph& made = *std::exchange(capturing, nullptr);
    CUgraph graph = nullptr;
    CU(cuStreamEndCapture(StreamNamed(w.at(1)), &graph));
    CU(cuGraphGetNodes(graph, nullptr, &made.nodes));
    CU(cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &made.edges));
    if (made.executable != nullptr) CU(cuGraphExecDestroy(made.executable));
    CU(cuGraphInstantiateWithFlags(&made.executable, graph, 0));
    CU(cuGraphDestroy(graph));
  };
  // replay GRAPH STREAM
  script.steps["replay"] = [](const Words& w) {
    const Graph& graph = objects().graphs[w.at(1)];
    CU(cuGraphLaunch(graph.executable, StreamNamed(w.at(2))));
    for (const auto& [account, value] : graph.steps) account->Expect(value);
  };
  script.questions["shape"] = [](const Words& w) {
    const Graph& graph = objects().graphs[w.at(1)];
    return std::to_string(graph.nodes) + " nodes, " + std::to_string(graph.edges) + " edges";
  };
}

}  // namespace

CUstream StreamNamed(const std::string& name) {
  if (name == "null") return nullptr;
  if (name == "legacy") return CU_STREAM_LEGACY;
  if (name == "per-thread") return CU_STREAM_PER_THREAD;
  if (objects().streams[name] == nullptr) Die("no such stream: " + name);
  return objects().streams[name];
}

Script& CudaScript() {
  static Script* const script = [] {
    auto* made = new Script;
    AddContextSteps(*made);
    AddStreamSteps(*made);
    AddKernelSteps(*made);
    AddGraphSteps(*made);
    return made;
  }();
  return *script;
}

}  // namespace weir::test
