import cupy
from rounds import serve, whole_numbers

mix = cupy.RawKernel(
    """
    extern "C" __global__ void mix(float* state, int value) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      state[i] = (static_cast<int>(state[i]) + value + i) & 7;
    }
    """,
    "mix",
)


def one_round():
    state, weights = (cupy.asarray(whole_numbers(seed, 64, 64)) for seed in range(2))
    results = []
    for stream in (cupy.cuda.Stream.null, cupy.cuda.Stream.ptds, cupy.cuda.Stream()):
        with stream:
            for index in range(30):
                state = state @ weights + 1
                mix((64,), (64,), (state, cupy.int32(index)))
            results.append(state.get())
    return results


serve(one_round)
