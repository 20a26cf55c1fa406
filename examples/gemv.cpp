// The two sparse steps of a gated feed-forward layer. feed_forward.py runs a whole one.

#include <iostream>
#include <vector>

#include <kiln/kiln.hpp>

int main() try {
  const kiln::Buffer x{std::vector<float>{2, 0}};
  const kiln::Buffer gate{std::vector<float>{-1, 2, 0}};
  const kiln::Buffer weight{std::vector<float>{1, 2, 3, 4, 5, 6}, {3, 2}};
  const kiln::Buffer hidden{kiln::DType::float32, 3};
  const kiln::Buffer y{kiln::DType::float32, 2};

  // Each reads only the middle row.
  kiln::ops::gated_gemv(hidden, gate, x, weight);
  kiln::ops::sparse_gemv(y, hidden, weight);

  for (const kiln::Buffer& result : {hidden, y}) {
    for (const float value : kiln::to_vector<float>(result)) std::cout << value << ' ';
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
