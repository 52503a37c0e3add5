// A scripted program (script.h) that also makes each kind of copy, memset and prefetch.
//
//   buffers            allocates; `buffers managed` also for the prefetches
//   erase              zeroes the destinations, and waits
//   move KIND STREAM   makes the call; a synchronous kind uses the null stream
//   verify KIND        ends the program unless the destination has the right bytes
//   kinds              question: the names
//   landed             question: whether anything has reached the pinned destination

#include <array>
#include <atomic>
#include <numeric>

#include "tests/cuda/programs/driver.h"
#include "tests/cuda/programs/script.h"

namespace weir::test {
namespace {

// A square, for the calls that take one.
constexpr size_t kSide = 16;
constexpr size_t kSize = kSide * kSide;
constexpr unsigned char kFill = 0x5a;
using Bytes = std::array<unsigned char, kSize>;

CUcontext context;
Bytes* host_in;
Bytes* host_out;
CUdeviceptr in, out, managed;
CUarray array_in, array_out;

template <class Shape>
Shape Square() {
  Shape shape{};
  shape.srcMemoryType = shape.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  shape.srcDevice = in;
  shape.dstDevice = out;
  shape.srcPitch = shape.dstPitch = shape.WidthInBytes = shape.Height = kSide;
  if constexpr (requires { shape.Depth; }) {
    shape.Height = shape.srcHeight = shape.dstHeight = kSide / 2;
    shape.Depth = 2;
  }
  if constexpr (requires { shape.srcContext; }) shape.srcContext = shape.dstContext = context;
  return shape;
}

// The arguments that calls take by address.
struct Arguments {
  Arguments() {
    attributes.srcAccessOrder = box.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
    box.src.type = box.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
    box.src.op.ptr.ptr = in;
    box.dst.op.ptr.ptr = out;
    box.extent = {kSide, kSide, 1};
  }

  CUDA_MEMCPY2D flat = Square<CUDA_MEMCPY2D>();
  CUDA_MEMCPY3D cube = Square<CUDA_MEMCPY3D>();
  CUDA_MEMCPY3D_PEER peer = Square<CUDA_MEMCPY3D_PEER>();
  CUDA_MEMCPY3D_BATCH_OP box{};
  CUmemcpyAttributes attributes{};
  CUmemLocation device{CU_MEM_LOCATION_TYPE_DEVICE, 0};
  size_t size = kSize;
  size_t zero = 0;
  size_t failed = 0;
};

enum class Effect { kToHost, kToDevice, kToArray, kFills, kNone };

struct Kind {
  Effect effect;
  CUresult (*call)(Arguments& a, CUstream on);
};

#define KIND(effect, name, ...)                                                         \
  {                                                                                     \
    #name, {                                                                            \
      Effect::effect, []([[maybe_unused]] Arguments& a, [[maybe_unused]] CUstream on) { \
        return driver().name(__VA_ARGS__);                                              \
      }                                                                                 \
    }                                                                                   \
  }

const std::map<std::string, Kind> kKinds = {
    KIND(kToHost, cuMemcpy, reinterpret_cast<CUdeviceptr>(host_out), in, kSize),
    KIND(kToDevice, cuMemcpyHtoD, out, host_in, kSize),
    KIND(kToHost, cuMemcpyDtoH, host_out, in, kSize),
    KIND(kToDevice, cuMemcpyDtoD, out, in, kSize),
    KIND(kToArray, cuMemcpyDtoA, array_out, 0, in, kSize),
    KIND(kToDevice, cuMemcpyAtoD, out, array_in, 0, kSize),
    KIND(kToArray, cuMemcpyHtoA, array_out, 0, host_in, kSize),
    KIND(kToHost, cuMemcpyAtoH, host_out, array_in, 0, kSize),
    KIND(kToArray, cuMemcpyAtoA, array_out, 0, array_in, 0, kSize),
    KIND(kToDevice, cuMemcpyPeer, out, context, in, context, kSize),
    KIND(kToDevice, cuMemcpy2D, &a.flat),
    KIND(kToDevice, cuMemcpy2DUnaligned, &a.flat),
    KIND(kToDevice, cuMemcpy3D, &a.cube),
    KIND(kToDevice, cuMemcpy3DPeer, &a.peer),
    KIND(kToHost, cuMemcpyAsync, reinterpret_cast<CUdeviceptr>(host_out), in, kSize, on),
    KIND(kToDevice, cuMemcpyHtoDAsync, out, host_in, kSize, on),
    KIND(kToHost, cuMemcpyDtoHAsync, host_out, in, kSize, on),
    KIND(kToDevice, cuMemcpyDtoDAsync, out, in, kSize, on),
    KIND(kToArray, cuMemcpyHtoAAsync, array_out, 0, host_in, kSize, on),
    KIND(kToHost, cuMemcpyAtoHAsync, host_out, array_in, 0, kSize, on),
    KIND(kToDevice, cuMemcpyPeerAsync, out, context, in, context, kSize, on),
    KIND(kToDevice, cuMemcpy2DAsync, &a.flat, on),
    KIND(kToDevice, cuMemcpy3DAsync, &a.cube, on),
    KIND(kToDevice, cuMemcpy3DPeerAsync, &a.peer, on),
    KIND(kToDevice, cuMemcpyBatchAsync, &out, &in, &a.size, 1, &a.attributes, &a.zero, 1, &a.failed,
         on),
    KIND(kToDevice, cuMemcpyBatchAsync_v2, &out, &in, &a.size, 1, &a.attributes, &a.zero, 1, on),
    KIND(kToDevice, cuMemcpy3DBatchAsync, 1, &a.box, &a.failed, 0, on),
    KIND(kToDevice, cuMemcpy3DBatchAsync_v2, 1, &a.box, 0, on),
    KIND(kFills, cuMemsetD8, out, kFill, kSize),
    KIND(kFills, cuMemsetD16, out, kFill * 0x101, kSize / 2),
    KIND(kFills, cuMemsetD32, out, kFill * 0x1010101, kSize / 4),
    KIND(kFills, cuMemsetD2D8, out, kSide, kFill, kSide, kSide),
    KIND(kFills, cuMemsetD2D16, out, kSide, kFill * 0x101, kSide / 2, kSide),
    KIND(kFills, cuMemsetD2D32, out, kSide, kFill * 0x1010101, kSide / 4, kSide),
    KIND(kFills, cuMemsetD8Async, out, kFill, kSize, on),
    KIND(kFills, cuMemsetD16Async, out, kFill * 0x101, kSize / 2, on),
    KIND(kFills, cuMemsetD32Async, out, kFill * 0x1010101, kSize / 4, on),
    KIND(kFills, cuMemsetD2D8Async, out, kSide, kFill, kSide, kSide, on),
    KIND(kFills, cuMemsetD2D16Async, out, kSide, kFill * 0x101, kSide / 2, kSide, on),
    KIND(kFills, cuMemsetD2D32Async, out, kSide, kFill * 0x1010101, kSide / 4, kSide, on),
    KIND(kNone, cuMemPrefetchAsync, managed, kSize, 0, on),
    KIND(kNone, cuMemPrefetchAsync_v2, managed, kSize, a.device, 0, on),
    KIND(kNone, cuMemPrefetchBatchAsync, &managed, &a.size, 1, &a.device, &a.zero, 1, 0, on),
    KIND(kNone, cuMemDiscardAndPrefetchBatchAsync, &managed, &a.size, 1, &a.device, &a.zero, 1, 0,
         on),
};

void MakeBuffers(const Words& words) {
  CU(cuCtxGetCurrent(&context));
  for (Bytes** host : {&host_in, &host_out}) {
    CU(cuMemHostAlloc(reinterpret_cast<void**>(host), kSize, 0));
  }
  for (CUdeviceptr* device : {&in, &out}) CU(cuMemAlloc(device, kSize));
  const CUDA_ARRAY_DESCRIPTOR line{kSize, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  for (CUarray* array : {&array_in, &array_out}) CU(cuArrayCreate(array, &line));
  if (words.size() > 1) CU(cuMemAllocManaged(&managed, kSize, CU_MEM_ATTACH_GLOBAL));
  std::iota(host_in->begin(), host_in->end(), 1);
  CU(cuMemcpyHtoD(in, host_in, kSize));
  CU(cuMemcpyHtoA(array_in, 0, host_in, kSize));
}

void Erase(const Words&) {
  host_out->fill(0);
  CU(cuMemcpyHtoD(out, host_out, kSize));
  CU(cuMemcpyHtoA(array_out, 0, host_out, kSize));
  CU(cuCtxSynchronize());
}

void Verify(const Words& words) {
  const Effect effect = kKinds.at(words.at(1)).effect;
  if (effect == Effect::kNone) return;
  if (effect == Effect::kToArray) {
    CU(cuMemcpyAtoH(host_out, array_out, 0, kSize));
  } else if (effect != Effect::kToHost) {
    CU(cuMemcpyDtoH(host_out, out, kSize));
  }
  Bytes expected = *host_in;
  if (effect == Effect::kFills) expected.fill(kFill);
  if (*host_out != expected) Die(words[1] + " left the wrong bytes");
}

}  // namespace
}  // namespace weir::test

int main() {
  namespace test = weir::test;
  using test::Words;
  test::Script& script = test::CudaScript();
  script.steps["buffers"] = test::MakeBuffers;
  script.steps["erase"] = test::Erase;
  script.steps["verify"] = test::Verify;
  script.steps["move"] = [](const Words& w) {
    test::Arguments arguments;
    test::Check(test::kKinds.at(w.at(1)).call(arguments, test::StreamNamed(w.at(2))), w[1].c_str());
  };
  script.questions["kinds"] = [](const Words&) {
    std::string names;
    for (const auto& [name, kind] : test::kKinds) names += name + " ";
    return names;
  };
  script.questions["landed"] = [](const Words&) {
    return std::atomic_ref(test::host_out->front()) != 0 ? "yes" : "no";
  };
  test::Serve(script);
}
