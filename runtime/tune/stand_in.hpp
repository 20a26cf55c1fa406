#pragma once

#include <optional>

#include <kiln/buffer.hpp>

namespace kiln::detail {

/// A copy of a user's bytes for trial launches to write to. Restoring the original instead would also undo what other
/// threads wrote to it meanwhile.
class StandIn {
 public:
  /// To show its changes, it needs a second copy.
  StandIn(const Tensor& original, bool can_show_changes);

  /// Compiles the kernel that shows changes.
  static void load_kernel();

  /// Where an address in the original lies in the copy. Any other stays.
  [[nodiscard]] const void* relocated(const void* address) const;

  void refresh() const;

  /// Puts the bytes that changed since the refresh into the original, and no others.
  void show_changes() const { copy_changes_from(copy_); }
  void hide_changes() const { copy_changes_from(*snapshot_); }

 private:
  void copy_changes_from(const Tensor& source) const;

  Tensor original_;
  Buffer room_;
  Tensor copy_;
  std::optional<Buffer> snapshot_;
};

}  // namespace kiln::detail
