#include <cstdlib>
#include <new>

#include <kiln/tuner.hpp>

#include "support/recorder.hpp"

namespace {

thread_local int allocations = 0;

}  // namespace

// Not inlined, or the compiler would see new paired with free.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc{};
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace kiln::test {

TEST_CASE_FIXTURE(Sandbox, "a hot launch allocates nothing") {
  const Kernel kernel =
      Program{"k.cu", "template <class T, int N> __global__ void a_kernel_with_a_long_name(T*, float, int) {}"}.kernel(
          "a_kernel_with_a_long_name");
  const Buffer x{DType::float32, 8};
  const Buffer out{DType::float32, {8, 64}};
  const Stream stream;
  const Tuner tuner{kernel, {{.arguments = {1}}, {.arguments = {2}}}};
  const auto allocations_in_launches = [&] {
    const int before = allocations;
    kernel(x.dtype(), 128).launch({.shared_bytes = 65536, .stream = stream}, x, 2.0, x.size());
    tuner(x.dtype()).launch({.size = 100, .stream = stream}, x, 2.0, x.size());
    ops::timestep_embedding(out, x);
    ops::timestep_embedding(out.as_strided({8, 63}, {63, 1}), x);
    return allocations - before;
  };
  CHECK(allocations_in_launches() > 0);
  CHECK(allocations_in_launches() == 0);
}

}  // namespace kiln::test
