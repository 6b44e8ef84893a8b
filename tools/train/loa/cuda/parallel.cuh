// A parallel loop that runs on the GPU, or sequentially as plain C++ if CPU_ONLY is defined.
//
// Each kernel is an exported function that takes a CUDA stream, a thread count and its own arguments, and returns
// `parallel_for(stream, thread_count, THREAD(index) { ... })`, which is a CUDA error code.
#pragma once
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#define EXPORT extern "C" int

#ifdef CPU_ONLY

#include <algorithm>
using std::max;
using std::min;
using Stream = void *;
#define DEVICE inline
#define THREAD(index) [=](int64_t index)

inline int popcount(uint64_t bits) { return __builtin_popcountll(bits); }
inline int get_lsb_index(uint64_t bits) { return __builtin_ctzll(bits); }
inline void atomicAdd(float *sum, float addend) { *sum += addend; }

template <class Body>
int parallel_for(Stream, int thread_count, Body body) {
    for (int index = 0; index < thread_count; index++) body(index);
    return 0;
}

#else

using Stream = cudaStream_t;
#define DEVICE __device__ inline
#define THREAD(index) [=] __device__(int64_t index)

DEVICE int popcount(uint64_t bits) { return __popcll(bits); }
DEVICE int get_lsb_index(uint64_t bits) { return __ffsll(bits) - 1; }

template <class Body>
__global__ void run_threads(int thread_count, Body body) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < thread_count) body(index);
}

template <class Body>
int parallel_for(Stream stream, int thread_count, Body body) {
    // Small launches use small blocks, which spread over all multiprocessors and diverge less within a warp.
    int block_size = thread_count <= 16384 ? 8 : 128;
    int block_count = (thread_count + block_size - 1) / block_size;
    run_threads<<<block_count, block_size, 0, stream>>>(thread_count, body);
    return cudaGetLastError();
}

#endif
