// Copies the bytes at which `before` and `after` differ, and writes no other.
extern "C" __global__ void kiln_copy_changes(unsigned char* to, const unsigned char* from, const unsigned char* before,
                                             const unsigned char* after, long long count) {
  const long long index = blockIdx.x * static_cast<long long>(blockDim.x) + threadIdx.x;
  if (index < count && before[index] != after[index]) to[index] = from[index];
}
