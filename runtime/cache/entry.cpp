#include "cache/entry.hpp"

#include "compile/signature.hpp"
#include "core/file.hpp"

namespace kiln::detail {
namespace {

constexpr std::string_view magic = "KILNCUBN";
// An entry has the first version that can hold it, so that earlier releases can still share a cache.
constexpr std::uint64_t binary_version = 1;
constexpr std::uint64_t choice_version = 2;

void write(ByteWriter& out, const Binary& binary) {
  out.number(static_cast<unsigned>(binary.nvrtc_version.major))
      .number(static_cast<unsigned>(binary.nvrtc_version.minor));
  out.list(binary.kernels, [&](const KernelSymbol& kernel) {
    out.text(kernel.expression).text(kernel.mangled_name);
    out.list(kernel.parameters,
             [&](const Parameter& parameter) { out.number(encode_parameter(parameter)).text(parameter.type); });
  });
  out.text(binary.log).text(binary.cubin);
}

Binary read_binary(ByteReader& in) {
  Binary binary{.nvrtc_version = {static_cast<int>(in.number()), static_cast<int>(in.number())}};
  in.list([&] {
    KernelSymbol kernel{.expression = in.text(), .mangled_name = in.text()};
    in.list([&] {
      const std::uint64_t code = in.number();
      kernel.parameters.push_back(decode_parameter(code, in.text()));
    });
    binary.kernels.push_back(std::move(kernel));
  });
  binary.log = in.text();
  binary.cubin = in.text();
  return binary;
}

void write(ByteWriter& out, const cache::StoredChoice& choice) {
  out.text(choice.chosen).text(choice.variant).number(choice.was_checked ? 1 : 0).number(choice.nanoseconds);
}

std::optional<cache::StoredChoice> read_choice(ByteReader& in, const std::vector<std::string>& question) {
  if (question.size() != question_of({}).size()) return std::nullopt;
  return cache::StoredChoice{question[0], question[1], question[2],      question[3],
                             in.text(),   in.text(),   in.number() != 0, in.number()};
}

/// What follows the checksum if that is right, or else nothing.
std::string_view checked_body(std::string_view bytes) {
  constexpr std::size_t body_offset = magic.size() + sizeof(Digest);
  if (bytes.size() < body_offset || !bytes.starts_with(magic)) return {};
  const std::string_view body = bytes.substr(body_offset);
  return bytes.substr(magic.size(), sizeof(Digest)) == Digest::of(body).view() ? body : std::string_view{};
}

}  // namespace

std::vector<std::string> question_of(const cache::StoredChoice& choice) {
  return {choice.kernel, choice.gpu, choice.key, choice.candidates};
}

std::string serialize(const Entry& entry) {
  ByteWriter body;
  body.number(entry.choice ? choice_version : binary_version);
  write(body, entry.key);
  write(body, entry.binary);
  if (entry.choice) write(body, *entry.choice);
  return std::string{magic}.append(Digest::of(body.bytes()).view()).append(body.bytes());
}

std::optional<Entry> deserialize(std::string_view bytes) {
  ByteReader in{checked_body(bytes)};
  const std::uint64_t version = in.number();
  if (version != binary_version && version != choice_version) return std::nullopt;
  Entry entry{read_key(in), read_binary(in)};
  const std::vector<std::string>& expressions = entry.key.request.expressions;
  if (version == choice_version) entry.choice = read_choice(in, expressions);
  const bool is_whole =
      version == choice_version ? entry.choice.has_value() : entry.binary.kernels.size() == expressions.size();
  if (!in.finished() || !is_whole) return std::nullopt;
  entry.binary.target = entry.key.target;
  return entry;
}

bool is_from_later_release(std::string_view bytes) { return ByteReader{checked_body(bytes)}.number() > choice_version; }

std::optional<Entry> read_entry(const std::string& file) {
  auto entry = deserialize(read_file(file).value_or(""));
  if (entry) {
    entry->binary.from_cache = true;
    entry->binary.cache_file = file;
  }
  return entry;
}

}  // namespace kiln::detail
