// A libFuzzer target for what reads a cache entry.

#include <cstdint>
#include <cstdlib>
#include <string>

#include "cache/difference.hpp"
#include "cache/entry.hpp"
#include "cache/layout.hpp"
#include "launch/symbols.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kiln::detail;
  std::string bytes{reinterpret_cast<const char*>(data), size};
  // No mutation would get past the checksum.
  constexpr std::size_t checksum_at = 8;
  constexpr std::size_t body_at = checksum_at + sizeof(Digest);
  if (size >= body_at) bytes.replace(checksum_at, sizeof(Digest), Digest::of(bytes.substr(body_at)).view());

  const auto entry = deserialize(bytes);
  if (!entry) return 0;
  const auto again = deserialize(serialize(*entry));
  if (!again || again->key != entry->key || again->choice != entry->choice ||
      again->binary.kernels != entry->binary.kernels || entry_path(again->key) != entry_path(entry->key)) {
    std::abort();
  }
  std::ignore = differences(*entry, {}, describe_place);
  std::ignore = read_symbols(entry->binary.cubin);
  return 0;
}
