#pragma once

#include <kiln/tensor.hpp>

namespace kiln::detail {

/// Whether a byte belongs to both. Unlike Tensor::may_overlap, it tells interleaved views apart, such as the halves of
/// a matrix's columns. Views too tangled to settle quickly count as overlapping.
[[nodiscard]] bool share_memory(const Tensor& one, const Tensor& other);

/// Whether each element of `input`, broadcast to the shape of `output`, lies just where that of `output` does.
[[nodiscard]] bool is_same_view(const Tensor& output, const Tensor& input);

}  // namespace kiln::detail
