#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <kiln/binary.hpp>
#include <kiln/cache.hpp>

#include "cache/key.hpp"

namespace kiln::detail {

struct Entry {
  Key key;
  /// Beside a choice, it has no kernels.
  Binary binary;
  std::optional<cache::StoredChoice> choice{};
};

/// What a choice's request has in place of kernels.
[[nodiscard]] std::vector<std::string> question_of(const cache::StoredChoice& choice);

/// The format is in docs/formats.md.
[[nodiscard]] std::string serialize(const Entry& entry);

/// Nothing for bytes that are damaged, or of a format version that this release does not know.
[[nodiscard]] std::optional<Entry> deserialize(std::string_view bytes);

/// Whether the bytes are a whole entry of a later format version.
[[nodiscard]] bool is_from_later_release(std::string_view bytes);

/// With the binary marked as coming from this file.
[[nodiscard]] std::optional<Entry> read_entry(const std::string& file);

}  // namespace kiln::detail
