// A CUDA program that does what its standard input says: see script.h and cuda_steps.cc.

#include "tests/cuda/programs/script.h"

int main() { weir::test::Serve(weir::test::CudaScript()); }
