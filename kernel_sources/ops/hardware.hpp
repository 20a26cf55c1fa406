#pragma once

// What several ops know of the GPU. Both compilers read this file.

#ifdef __CUDACC__
#define KILN_HOST_DEVICE __host__ __device__
#else
#define KILN_HOST_DEVICE
#endif

namespace kiln::ops {

inline constexpr int warp_size = 32;
/// The least that L2 moves.
inline constexpr int sector_bytes = 32;
inline constexpr int line_bytes = 128;
/// In blocks: the largest that CUDA calls portable.
inline constexpr int max_cluster = 8;

}  // namespace kiln::ops
