#pragma once

#include <kiln/ops/catalog.hpp>
#include <kiln/stream.hpp>
#include <kiln/tensor.hpp>

// The two steps of a feed-forward layer that can skip most of their weight.
//
// All tensors have one dtype: float32, float16 or bfloat16. `weight` is [K, N] with contiguous rows, at any pitch and
// alignment. The others may have any strides, and share any leading batch dimensions. Sums are in float32, rounded
// once, and the same on every run. A NaN activation is never skipped. Neither op waits for the GPU.

namespace kiln::ops {

/// y = x W, for x [..., K] and y [..., N], leaving out each row k where |x[k]| <= threshold.
void sparse_gemv(const Tensor& y, const Tensor& x, const Tensor& weight, float threshold = 0,
                 StreamHandle stream = nullptr);

/// y[k] = gate[k] * dot(W[k, :], x), or 0 where gate[k] <= threshold, for gate and y [..., K] and x [..., N].
void gated_gemv(const Tensor& y, const Tensor& gate, const Tensor& x, const Tensor& weight, float threshold = 0,
                StreamHandle stream = nullptr);

/// The shape of y, for callers that allocate it. Throws if the op does not take these.
[[nodiscard]] Extents sparse_gemv_shape(const Tensor& x, const Tensor& weight);

/// The parameters of both are "rows" and "columns" (of the weight), "batch" and "dtype".
[[nodiscard]] Op sparse_gemv_op();
[[nodiscard]] Op gated_gemv_op();

}  // namespace kiln::ops
