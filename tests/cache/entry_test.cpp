#include "cache/entry.hpp"

#include <random>

#include "cache/layout.hpp"
#include "core/file.hpp"
#include "support/support.hpp"

namespace kiln::test {
namespace {

using detail::Digest;

/// What entry_v1.kiln holds.
const detail::Entry sample{
    .key = {.request = {.name = "k.cu",
                        .source = Digest::of("source"),
                        .headers = {{"h.h", Digest::of("header")}},
                        .options = {"-DA=1"},
                        .include_dir_count = 1,
                        .expressions = {"k<float>"}},
            .target = "sm_90",
            .toolchain = {Digest::of("compiler"), Digest::of("own headers"), "-DB=2", {"/src", "/inc"}},
            .dependencies = {{{2, "absent.h"}, std::nullopt, true}, {{5, "present.h"}, Digest::of("present")}}},
    .binary = {.cubin = "cubin",
               .kernels = {{"k<float>", "_Z1k", {{"float const*", true, true, false, DType::float32, 4, 4}}}},
               .log = "log",
               .nvrtc_version = {13, 0}}};

/// Gives altered bytes a right checksum, so that the reader behind it sees them.
std::string resealed(std::string bytes) {
  constexpr std::size_t checksum_at = 8;
  return bytes.replace(checksum_at, sizeof(Digest), Digest::of(bytes.substr(checksum_at + sizeof(Digest))).view());
}

}  // namespace

TEST_CASE("digests are XXH3-128") { CHECK(Digest::of("").hex() == "99aa06d3014798d86001c324468d497f"); }

TEST_CASE("an entry of format version 1 opens whole") {
  const auto entry = detail::deserialize(detail::read_file(KILN_TEST_DATA "/cache/entry_v1.kiln").value_or(""));
  REQUIRE(entry);
  CHECK(entry->key == sample.key);
  CHECK(entry->binary.kernels == sample.binary.kernels);
  CHECK(entry->binary.cubin == "cubin");
  CHECK(entry->binary.log == "log");
  CHECK(entry->binary.nvrtc_version == CudaVersion{13, 0});
  CHECK(entry_path(entry->key) ==
        "0230a4f110c12b75/e54d8f4f12427e941c30fa6a7e51d369/"
        "sm_90-375b67dd80f43d1d-4ac939f424d00d54-e167b5a5e9e16b3e160c9abe984016a0.kiln");
}

TEST_CASE("any cut or changed byte makes an entry unreadable") {
  const std::string bytes = serialize(sample);
  REQUIRE(detail::deserialize(bytes));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] ^= 0x10;
    REQUIRE_FALSE(detail::deserialize(changed));
    REQUIRE_FALSE(detail::deserialize(bytes.substr(0, at)));
  }
}

TEST_CASE("malformed entries with a right checksum are refused") {
  const std::string bytes = serialize(sample);
  constexpr std::size_t version_at = 24;
  std::string future = bytes;
  future[version_at] = 3;
  CHECK_FALSE(detail::deserialize(resealed(future)));
  CHECK(detail::is_from_later_release(resealed(future)));
  CHECK_FALSE(detail::is_from_later_release(future));
  CHECK_FALSE(detail::deserialize(resealed(bytes + "x")));
  std::mt19937 random{3};
  for (int trial = 0; trial < 2000; ++trial) {
    std::string changed = bytes.substr(0, bytes.size() - 1 - random() % 4);
    changed.replace(version_at + 8 + random() % (changed.size() - version_at - 16), 8, 8, '\xff');
    REQUIRE_FALSE(detail::deserialize(resealed(changed)));
  }
}

}  // namespace kiln::test
