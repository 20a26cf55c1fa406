#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "core/busy.hpp"

namespace kiln::detail {

/// A hash table by short lists, whose readers take no lock. A value never moves.
template <class Item, class Value>
class InsertOnlyMap {
 public:
  using Key = std::span<const Item>;

  InsertOnlyMap() { slots_ = &generations_.emplace_back(first_slot_count); }

  /// Null if there is none.
  [[nodiscard]] Value* find(Key key) const {
    Row* row = probe(*slots_.load(std::memory_order_acquire), key).second;
    return row != nullptr ? &row->value : nullptr;
  }

  /// Makes the value of these arguments, unless the key has one by now.
  template <class... Args>
  [[gnu::noinline]] Value& insert(Key key, Args&&... arguments) {
    const Lock lock{inserting_};
    if (Value* found = find(key)) return *found;

    const auto place = [&](Row& row) {
      Slots& slots = generations_.back();
      slots[probe(slots, row.key).first].store(&row, std::memory_order_release);
    };
    if (2 * (rows_.size() + 1) > generations_.back().size()) {
      generations_.emplace_back(2 * generations_.back().size());
      std::ranges::for_each(rows_, place);
      slots_.store(&generations_.back(), std::memory_order_release);
    }
    place(rows_.emplace_back(key, std::forward<Args>(arguments)...));
    return rows_.back().value;
  }

 private:
  static constexpr std::size_t first_slot_count = 16;

  struct Row {
    template <class... Args>
    explicit Row(Key items, Args&&... arguments)
        : key{items.begin(), items.end()}, value{std::forward<Args>(arguments)...} {}

    std::vector<Item> key;
    Value value;
  };
  /// A power of two long, and at most half full.
  using Slots = std::vector<std::atomic<Row*>>;

  static std::uint64_t hash_of(const Item& item) {
    if constexpr (std::integral<Item>) {
      return static_cast<std::uint64_t>(item);
    } else {
      return item.hash();
    }
  }

  /// The slot of the row with this key, or else the free one where it belongs; and what was in it.
  static std::pair<std::size_t, Row*> probe(const Slots& slots, Key key) {
    std::uint64_t hash = 0;
    for (const Item& item : key) hash = (hash + hash_of(item)) * 0x9e37'79b9'7f4a'7c15;
    // The high bits of a product depend on all of the input.
    for (hash >>= 40;; ++hash) {
      const std::size_t slot = hash & (slots.size() - 1);
      Row* row = slots[slot].load(std::memory_order_acquire);
      if (row == nullptr || std::ranges::equal(row->key, key)) return {slot, row};
    }
  }

  std::atomic<const Slots*> slots_;
  std::mutex inserting_;
  std::deque<Row> rows_;
  /// Outgrown ones stay, since a reader may still be in one.
  std::deque<Slots> generations_;
};

}  // namespace kiln::detail
