#include <cuda_runtime_api.h>

#include <kiln/bench/data.hpp>

#include "support/gemv.hpp"
#include "support/gpu.hpp"

namespace kiln::test {
namespace {

void check_exact(const GemvProblem& problem, DType dtype, const GemvLayout& layout = {}) {
  INFO(problem.items, "x", problem.rows, "x", problem.columns, " ", std::string{name_of(dtype)});
  const PosedGemv posed{problem, dtype, layout};
  posed.run();
  CHECK(posed.sparse.holds(problem.sparse()));
  CHECK(posed.gated.holds(problem.gated()));
}

template <class IsActive>
GemvProblem poisoned(std::size_t items, std::size_t rows, std::size_t columns, const IsActive& is_active) {
  GemvProblem problem{items, rows, columns, is_active};
  problem.poison_unneeded_rows();
  return problem;
}

/// For results that may be NaN, whose bits are not promised, or that may be rounded differently.
void check_close(const Guarded& actual, const std::vector<double>& expected, bench::Tolerance tolerance = {}) {
  const Tensor& tensor = actual.tensor();
  const Guarded wanted{tensor.dtype(), tensor.shape(), tensor.strides()};
  CHECK(bench::mismatch(tensor, wanted.fill(expected), tolerance) == "");
}

void check_odd_shapes() {
  using Shape = std::array<std::size_t, 2>;
  for (const DType dtype : gemv_dtypes) {
    for (const std::size_t items : {1U, 2U, 3U, 8U}) {
      for (const auto [rows, columns] :
           {Shape{1, 1}, {8, 8}, {7, 1234}, {1031, 7}, {520, 3424}, {4104, 72}, {0, 8}, {8, 0}}) {
        check_exact(poisoned(items, rows, columns, spread(60)), dtype);
      }
    }
  }
}

void check_items_are_independent() {
  for (const DType dtype : gemv_dtypes) {
    for (const std::size_t items : {1U, 2U, 7U}) {
      for (const std::size_t columns : {136U, 137U}) {
        GemvProblem problem{items, 4200, columns, spread(50)};
        for (std::size_t row = 0; row < 10; ++row) {
          problem.weight[row * 401 * columns + row * 13] = row % 2 == 0 ? not_a_number : HUGE_VALF;
        }
        if (items > 2) problem.activations[2 * problem.rows + 9] = not_a_number;
        const PosedGemv posed{problem, dtype};
        posed.run();
        check_close(posed.sparse, problem.sparse());
        check_close(posed.gated, problem.gated());
      }
    }
  }
}

}  // namespace

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops give a known result") {
  const Buffer x{std::vector<float>{1, 0, 0, 2}, {2, 2}};
  const Buffer weight{std::vector<float>{1, 2, 3, 4}, {2, 2}};
  const Buffer y{DType::float32, {2, 2}};
  ops::sparse_gemv(y, x, weight);
  CHECK(to_vector<float>(y) == std::vector<float>{1, 2, 6, 8});
  ops::gated_gemv(y, x, weight, weight);
  CHECK(to_vector<float>(y) == std::vector<float>{5, 0, 0, 50});
}

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops are exact from no zeros to all, spread and bunched") {
  for (const DType dtype : gemv_dtypes) {
    for (const unsigned zeros : {0U, 10U, 50U, 90U, 99U, 100U}) {
      check_exact(poisoned(1, 1408, 1088, spread(zeros)), dtype);
    }
    check_exact(poisoned(1, 1408, 1088, [](std::size_t row, auto&) { return row < 140; }), dtype);
    check_exact(poisoned(1, 1408, 1088, [](std::size_t row, auto&) { return row == 1407; }), dtype);
    check_exact(poisoned(1, 1408, 1088, [](std::size_t row, auto&) { return row % 128 == 5; }), dtype);
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops are exact on odd shapes") { check_odd_shapes(); }

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops are exact on large shapes: a model's, tall and wide") {
  check_exact(poisoned(1, 11008, 4096, spread(90)), DType::bfloat16);
  check_exact(poisoned(8, 1032, 3424, spread(50)), DType::float16);
  check_exact(poisoned(1, 33'000, 3424, spread(50)), DType::float32);
  check_exact(poisoned(5, 8192, 2048, spread(0)), DType::bfloat16);
  for (const std::size_t items : {1U, 4U}) {
    for (const std::size_t rows : {65536U, 70'008U, 200'003U}) {
      check_exact(poisoned(items, rows, 64, spread(rows == 65536 ? 0 : 70)),
                  items == 1 ? DType::float32 : DType::bfloat16);
    }
    check_exact(poisoned(items, 64, 17'408, spread(30)), DType::bfloat16);
    check_exact(poisoned(items, 9, 100'001, spread(30)), DType::float16);
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops take any pitch, alignment and strides") {
  for (const std::size_t columns : {1U, 7U, 1234U, 3420U}) {
    for (const int offset : {0, 1}) {
      check_exact(poisoned(1, 40, columns, spread(50)), DType::float16, {.weight_offset = offset});
    }
  }
  for (const DType dtype : {DType::bfloat16, DType::float32}) {
    for (const GemvLayout& layout : {GemvLayout{.padding = 8},
                                     {.padding = 3},
                                     {.vector_step = 3},
                                     {.vector_step = -1},
                                     {.vector_offset = 1},
                                     {.weight_offset = 2},
                                     {.rows_go_backwards = true}}) {
      for (const std::size_t items : {1U, 6U}) check_exact(poisoned(items, 320, 576, spread(80)), dtype, layout);
    }
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops take any leading dimensions") {
  for (const Extents& batch : {Extents{}, {0}, {2, 2}, {9}, {16}, {3, 1, 9}, {2, 1, 2, 1, 2, 1, 3}}) {
    const auto items = static_cast<std::size_t>(std::ranges::fold_left(batch, std::int64_t{1}, std::multiplies{}));
    for (const int padding : {0, 8}) {
      check_exact(poisoned(items, 200, 136, spread(80)), DType::bfloat16, {.batch = batch, .padding = padding});
    }
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops skip what is at most the threshold, to the last bit") {
  for (const DType dtype : gemv_dtypes) {
    for (const std::size_t items : {1U, 4U}) {
      GemvProblem problem{items, 72, 16, spread(0)};
      const std::array values{0.0F, -0.0F, 0.5F, -0.5F, 1.0F, -1.0F, 1.5F, 3.0F, -3.0F};
      for (std::size_t i = 0; i < problem.activations.size(); ++i) problem.activations[i] = values[i * i % 11 % 9];
      std::ranges::copy(values, problem.activations.begin());
      for (const float threshold :
           {-HUGE_VALF, -0.5F, -0.0F, 1e-30F, std::nextafter(1.0F, 0.0F), 1.0F, 1.0001F, 1e9F, HUGE_VALF}) {
        INFO("threshold ", threshold);
        problem.threshold = threshold;
        check_exact(problem, dtype);
      }
    }
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops skip neither NaN nor a subnormal") {
  for (const auto& [dtype, tiny] :
       {std::pair{DType::float16, 0x1p-24F}, {DType::bfloat16, 0x1p-133F}, {DType::float32, 0x1p-149F}}) {
    for (const std::size_t items : {1U, 4U}) {
      GemvProblem problem{items, 64, 8, spread(100)};
      problem.activations[17] = tiny;
      check_exact(problem, dtype);
      problem.activations[17] = -not_a_number;
      problem.threshold = HUGE_VALF;
      const PosedGemv posed{problem, dtype};
      posed.run();
      REQUIRE(std::isnan(problem.sparse()[0] + problem.gated()[17]));
      check_close(posed.sparse, problem.sparse());
      check_close(posed.gated, problem.gated());
    }
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "in the GEMV ops, a weight that is not finite reaches only the items that need its row") {
  check_items_are_independent();
}

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops sum float16 in float32") {
  for (const std::size_t items : {1U, 8U}) {
    GemvProblem problem{items, 512, 512, spread(0)};
    std::ranges::fill(problem.activations, 1);
    std::ranges::fill(problem.x, 1);
    // Each row and column cancels, but any two neighbours add up to more than a float16 holds.
    for (std::size_t i = 0; i < problem.weight.size(); ++i)
      problem.weight[i] = (i / 512 < 256) == (i % 512 < 256) ? 32768 : -32768;
    REQUIRE(std::abs(problem.sparse()[0]) + std::abs(problem.gated()[0]) == 0);
    check_exact(problem, DType::float16);
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "on real numbers, the GEMV ops round once and give the same bits every time") {
  for (const auto& [dtype, last_place] :
       {std::pair{DType::bfloat16, 0x1p-7}, {DType::float16, 0x1p-10}, {DType::float32, 0.0}}) {
    for (const std::size_t items : {1U, 8U}) {
      GemvProblem problem{items, 2048, 1024, spread(50)};
      std::minstd_rand random{7};
      // Eight bits, which each dtype holds, at scales that make the order of a sum matter.
      for (std::vector<float>* values : {&problem.activations, &problem.x, &problem.weight}) {
        for (float& value : *values)
          value *= std::ldexp(static_cast<float>(43 + random() % 42), -6 - static_cast<int>(random() % 6));
      }
      const PosedGemv posed{problem, dtype};
      posed.run();
      // The least term is above 4e-4.
      check_close(posed.sparse, problem.sparse(), {last_place, 1e-4});
      check_close(posed.gated, problem.gated(), {last_place, 1e-4});
      const Buffer sparse = bench::contiguous_copy(posed.sparse.tensor());
      const Buffer gated = bench::contiguous_copy(posed.gated.tensor());
      for (int run = 0; run < repeats(10); ++run) {
        posed.run();
        CHECK(bench::mismatch(posed.sparse.tensor(), sparse, bench::Tolerance{}) == "");
        CHECK(bench::mismatch(posed.gated.tensor(), gated, bench::Tolerance{}) == "");
      }
    }
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops reach large offsets: rows past 2^32 bytes") {
  const Buffer memory{DType::float16, (std::int64_t{1} << 31) + 512};
  for (const int rows : {2, 8, 16}) {
    const GemvProblem problem{1, static_cast<std::size_t>(rows), 8, spread(0)};
    const PosedGemv posed{problem, DType::float16};
    const std::int64_t pitch = (memory.size() - 8) / (rows - 1) / 8 * 8;
    for (std::int64_t row = 0; row < rows; ++row) {
      copy_to_device(memory.as_strided(8, 1, row * pitch),
                     to_vector<float16>(posed.weight.tensor().as_strided(8, 1, row * 8)));
    }
    const Tensor weight = memory.as_strided({rows, 8}, {pitch, 1});
    ops::sparse_gemv(posed.sparse.tensor(), posed.activations.tensor(), weight);
    ops::gated_gemv(posed.gated.tensor(), posed.activations.tensor(), posed.x.tensor(), weight);
    CHECK(posed.sparse.holds(problem.sparse()));
    CHECK(posed.gated.holds(problem.gated()));
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "the GEMV ops take 2^19 items") {
  check_exact(GemvProblem{(1U << 19) + 3, 8, 8, spread(50)}, DType::float16);
}

TEST_CASE_FIXTURE(GpuSandbox, "a chain of GEMV ops, each on the last one's result, runs in a stream and in a graph") {
  in_new_process({}, [] {
    // The weight shifts by one place, so a step that started too soon would leave a trace.
    constexpr std::size_t size = 1024;
    const int steps = repeats(40);
    std::vector<float> shift(size * size);
    for (std::size_t row = 0; row < size; ++row) shift[row * size + (row + 1) % size] = 1;
    const Buffer weight{shift, {size, size}};
    const Buffer ones{std::vector<float>(size, 1)};
    const Buffer a{DType::float32, size};
    const Buffer b{DType::float32, size};
    const Buffer c{DType::float32, size};
    const Stream stream;
    const auto chain = [&] {
      for (int step = 0; step < steps; ++step) {
        ops::sparse_gemv(b, a, weight, 0, stream);
        ops::gated_gemv(c, ones, b, weight, 0, stream);
        ops::sparse_gemv(a, c, weight, 0, stream);
      }
    };
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    chain();
    REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
    for (const unsigned zeros : {90U, 0U, 50U}) {
      std::vector<float> values = GemvProblem{1, size, 0, spread(zeros)}.activations;
      copy_to_device(a, values, stream);
      if (zeros == 50) {
        chain();
      } else {
        REQUIRE(cudaGraphLaunch(executable, stream) == cudaSuccess);
      }
      std::ranges::rotate(values, values.end() - steps);
      CHECK(to_vector<float>(a, stream) == values);
    }
  });
}

TEST_CASE_FIXTURE(GpuSandbox, "a GEMV variant for any shape gives the bits of the shape's own") {
  for (const auto& shape : {std::array{1, 1024, 256}, {1, 20'032, 4096}, {4, 1984, 1024}}) {
    const int items = shape[0];
    const int columns = shape[2];
    // Eight more rows, all closed, make a shape that has no variant of its own.
    const int most_rows = shape[1] + 8;
    const Buffer weight{DType::float32, {most_rows, columns}};
    const Buffer gate{DType::float32, {items, most_rows}};
    const Buffer x{DType::float32, {items, columns}};
    for (const Buffer& input : {weight, gate, x}) bench::fill_random(input, 3);
    bench::fill_random(gate.as_strided({items, 8}, gate.strides(), shape[1]), 4, -2, -1);
    const auto layer = [&](int rows) {
      const Buffer hidden{DType::float32, {items, rows}};
      const Buffer y{DType::float32, x.shape()};
      const Tensor used = weight.as_strided({rows, columns}, weight.strides());
      ops::gated_gemv(hidden, gate.as_strided(hidden.shape(), gate.strides()), x, used);
      ops::sparse_gemv(y, hidden, used);
      return to_vector<float>(y);
    };
    CHECK(layer(shape[1]) == layer(most_rows));
  }
}

TEST_CASE_FIXTURE(GpuSandbox, "the portable GEMV ops are exact too") {
  in_new_process({{"KILN_PORTABLE", "1"}}, [] {
    check_odd_shapes();
    check_items_are_independent();
    check_exact(poisoned(1, 20'480, 256, spread(20)), DType::bfloat16);
    check_exact(poisoned(8, 20'480, 256, spread(90)), DType::bfloat16);
  });
}

}  // namespace kiln::test
