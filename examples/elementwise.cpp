// An expression of your own, on a matrix's transpose, a row and a scalar.

#include <iostream>
#include <vector>

#include <kiln/kiln.hpp>

int main() try {
  const kiln::ops::Elementwise scaled_add{"a * x + y"};
  const kiln::Buffer matrix{std::vector<int>{1, 2, 3, 4}, {2, 2}};
  const kiln::Buffer row{std::vector<float>{0.5, 0.25}};
  const kiln::Buffer out{kiln::DType::float32, {2, 2}};

  scaled_add({{"out", out}, {"a", 10}, {"x", matrix.as_strided({2, 2}, {1, 2})}, {"y", row}});

  for (const float value : kiln::to_vector<float>(out)) std::cout << value << ' ';  // 10.5 30.25 20.5 40.25
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
