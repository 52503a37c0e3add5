// A program on the CUDA runtime API. For each line of input it runs one round and prints a digest.

#include <cooperative_groups.h>
#include <cuda_runtime.h>
#ifdef WITH_CUBLAS
#include <cublas_v2.h>
#endif

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define CHECK(call)                                         \
  if (const int error = (call); error != 0) {               \
    std::fprintf(stderr, "%s returned %d\n", #call, error); \
    std::exit(1);                                           \
  }

namespace {

constexpr int kSide = 64;
constexpr int kCount = kSide * kSide;
constexpr size_t kBytes = kCount * sizeof(unsigned);

__constant__ unsigned factors[4];
__device__ unsigned total;

__global__ void Mix(unsigned* data, unsigned value) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = data[i] * factors[i % 4] + value + i;
}

__global__ void Reverse(unsigned* data) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned mirrored = data[kCount - 1 - i];
  cooperative_groups::this_grid().sync();
  data[i] = mirrored;
}

__global__ void Sum(const unsigned* data) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&total, data[i] * (i + 1));
}

void MixInGraph(unsigned* data, cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 5; ++i) Mix<<<kSide, kSide, 0, stream>>>(data, i);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 10; ++i) CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaGraphDestroy(graph));
}

// Small whole numbers, so that the product is exact.
void Multiply([[maybe_unused]] unsigned* data) {
#ifdef WITH_CUBLAS
  std::vector<float> host(kCount);
  for (int i = 0; i < kCount; ++i) host[i] = i % 7;
  float* matrix;
  CHECK(cudaMalloc(&matrix, kBytes));
  cublasHandle_t blas;
  CHECK(cublasCreate(&blas));
  CHECK(cublasSetMatrix(kSide, kSide, sizeof(float), host.data(), kSide, matrix, kSide));
  const float one = 1;
  for (int i = 0; i < 20; ++i) {
    const float keep = i > 0;
    CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, kSide, kSide, kSide, &one, matrix, kSide,
                      matrix, kSide, &keep, reinterpret_cast<float*>(data), kSide));
  }
  CHECK(cublasDestroy(blas));
  CHECK(cudaFree(matrix));
#endif
}

unsigned Round() {
  const unsigned odd[4] = {3, 5, 7, 11};
  unsigned result = 0;
  CHECK(cudaMemcpyToSymbol(factors, odd, sizeof odd));
  CHECK(cudaMemcpyToSymbolAsync(total, &result, sizeof result));

  unsigned* data;
  unsigned* copy;
  CHECK(cudaMalloc(&data, kBytes));
  CHECK(cudaMallocAsync(&copy, kBytes, nullptr));
  CHECK(cudaMemset(data, 1, kBytes));
  Multiply(data);
  for (int i = 0; i < 200; ++i) {
    Mix<<<kSide, kSide>>>(data, i);
    if (i % 20 == 0) CHECK(cudaStreamSynchronize(nullptr));
  }
  void* arguments[] = {&data};
  CHECK(cudaLaunchCooperativeKernel(Reverse, kSide, kSide, arguments));
  CHECK(cudaMemcpy2DAsync(copy, kSide * 4, data, kSide * 4, kSide * 4, kSide, cudaMemcpyDefault));
  CHECK(cudaStreamSynchronize(nullptr));

  // Its default stream is another one where they are per thread.
  std::thread([copy] {
    Mix<<<kSide, kSide>>>(copy, 1);
    CHECK(cudaStreamSynchronize(nullptr));
  }).join();

  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  MixInGraph(copy, stream);
  const cudaLaunchConfig_t config{kSide, kSide, 0, stream, nullptr, 0};
  CHECK(cudaLaunchKernelEx(&config, Sum, copy));
  CHECK(cudaFreeAsync(copy, stream));
  CHECK(cudaStreamDestroy(stream));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpyFromSymbol(&result, total, sizeof result));
  CHECK(cudaFree(data));
  CHECK(cudaGetLastError());
  return result;
}

}  // namespace

int main() {
  for (char line[64]; std::fgets(line, sizeof line, stdin) != nullptr;) {
    std::printf("result %08x\n", Round());
    std::fflush(stdout);
  }
}
