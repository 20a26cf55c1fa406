// Tune the kernel of rms_norm.cu. A second run finds the choice in the cache.

#include <iostream>

#include <examples.hpp>
#include <kiln/kiln.hpp>
#include <kiln/tuner.hpp>

int main() try {
  std::vector<kiln::Candidate> candidates;
  for (const int rows : {1, 2, 4, 8}) {
    for (const int threads : {256, 128, 64, 32}) {
      candidates.push_back({.arguments = {threads, rows}, .block = {threads, rows}, .tile = rows});
    }
  }
  const kiln::Tuner rms_norm{examples::rms_norm_cu().kernel("rms_norm"), candidates};

  constexpr int rows = 2048;
  constexpr int dim = 1024;
  const kiln::Buffer x{std::vector(rows * dim, -3.0F), {rows, dim}};
  const kiln::Buffer weight{std::vector(dim, 2.0F)};
  // In place: Kiln puts x back after each launch that it only times.
  rms_norm(x.dtype(), dim, false).launch({.size = rows}, x, x, nullptr, weight, rows, 0.0);

  std::cout << to_string(rms_norm.choices().front()) << "\nx is now " << kiln::to_vector<float>(x).back() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
