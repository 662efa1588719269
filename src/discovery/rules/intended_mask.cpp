// This file guesses what a user meant by a malformed visibility mask, such as CUDA_VISIBLE_DEVICES.
// It accepts ranges, PCI addresses and stray punctuation, which the runtimes do not.
#include <cctype>

#include "base/pci.hpp"
#include "discovery/rules/rules.hpp"

namespace gpuseat {
namespace {

/// Splits `text` into lower-case words. Every character other than a letter, a digit or one of
/// "-./:" is a separator. An en dash is read as a hyphen.
std::vector<std::string> words_of(std::string text) {
  constexpr std::string_view en_dash = "\xe2\x80\x93";
  for (auto at = text.find(en_dash); at != std::string::npos; at = text.find(en_dash, at)) {
    text.replace(at, en_dash.size(), "-");
  }
  const auto is_separator = [](unsigned char byte) {
    return byte > 'z' ||
           (std::isalnum(byte) == 0 && !contains("-./:", std::string(1, static_cast<char>(byte))));
  };
  std::ranges::replace_if(text, is_separator, ',');
  std::vector<std::string> words;
  for (const auto word : split(text, ',')) {
    if (!word.empty()) words.push_back(lower(word));
  }
  return words;
}

/// A LenientMaskParser converts the words of a malformed visibility mask into valid mask entries.
class LenientMaskParser {
 public:
  LenientMaskParser(const MaskReading& mask, const View& view) : mask_(mask), view_(view) {}

  void read(std::string_view word) {
    const auto range = split(word, '-');
    const auto dotted = split(word, '.');
    if (word.starts_with("gpu-") || word.starts_with("mig-")) return read_uuid(word.substr(4));
    if (std::ranges::count(word, ':') > 0 && dotted.size() == 2) return read_address(word);
    constexpr std::size_t first_uuid_group = 8;
    if (range.front().size() >= first_uuid_group) return read_uuid(word);
    if (range.size() == 2)
      return read_range(parse_number<std::size_t>(range[0]), parse_number<std::size_t>(range[1]));
    if (dotted.size() == 2 && has_tiles()) return read_tile(word);
    // Take the number from each dot-separated part. This accepts "gpu1", "cuda1", and "0.1" as a
    // typo for "0,1".
    for (const auto part : dotted) {
      const auto digits = part.substr(std::min(part.find_first_of("0123456789"), part.size()));
      const auto number =
          parse_number<std::size_t>(digits.substr(0, digits.find_first_not_of("0123456789")));
      read_range(number, number);
    }
  }
  [[nodiscard]] const std::vector<std::string>& entries() const { return entries_; }

 private:
  [[nodiscard]] bool has_tiles() const {
    return std::ranges::any_of(view_.gpus, [](const Device& gpu) {
      return !gpu.parts.empty() || (gpu.partition && gpu.partition->kind == PartitionKind::tile);
    });
  }

  void add(const std::string& entry) {
    if (!entry.empty() && std::ranges::count(entries_, entry) == 0) entries_.push_back(entry);
  }

  void read_range(std::optional<std::size_t> first, std::optional<std::size_t> last) {
    if (!first || !last) return;
    for (std::size_t number = *first; number <= *last && number < view_.gpus.size(); ++number) {
      const Device& gpu = view_.gpus[number];
      if (number < mask_.choices) {
        add(std::to_string(number));
      } else if (&mask_ == view_.masks.data() && gpu.index) {
        // The user probably wrote a node-wide number, but a cgroup has renumbered the GPUs.
        add(gpu.mask_name);
      }
    }
  }

  void read_uuid(std::string_view digits) {
    const auto matches = [&](const Device& gpu) {
      return gpu.uuid.size() > 4 && lower(gpu.uuid.substr(4)).starts_with(digits);
    };
    if (std::ranges::count_if(view_.gpus, matches) != 1) return;
    const Device& gpu = *std::ranges::find_if(view_.gpus, matches);
    if (gpu.index) add(name_of(gpu));
  }

  void read_address(std::string_view word) {
    for (const Device& gpu : view_.gpus) {
      if (gpu.index && !gpu.pci.empty() &&
          (gpu.pci == normal_pci_address(word) || gpu.pci.ends_with(word)))
        add(name_of(gpu));
    }
  }

  /// Returns the mask entry for `gpu`. It is the UUID where the runtime accepts one, because a UUID
  /// stays valid under any device order and any other mask.
  [[nodiscard]] std::string name_of(const Device& gpu) const {
    const bool accepts_uuids = traits_of(view_.vendor).uuid_entries != UuidEntries::none;
    return accepts_uuids && !gpu.uuid.empty() ? gpu.uuid : gpu.mask_name;
  }

  void read_tile(std::string_view word) {
    const auto tile = std::ranges::find(view_.gpus, word, smi_label);
    if (tile != view_.gpus.end()) return add(tile->mask_name);
    const auto card = parse_number<std::size_t>(word.substr(0, word.find('.')));
    read_range(card, card);
  }

  const MaskReading& mask_;
  const View& view_;
  std::vector<std::string> entries_;
};

}  // namespace

std::optional<std::string> intended_mask(const MaskReading& mask, const View& view) {
  LenientMaskParser parser(mask, view);
  for (const std::string& word : words_of(mask.value)) parser.read(word);
  auto entries = parser.entries();
  if (entries.empty()) return std::nullopt;

  const auto is_index = [](const std::string& entry) { return parse_number(entry).has_value(); };
  if (traits_of(view.vendor).uuid_entries == UuidEntries::all_or_none &&
      !std::ranges::all_of(entries, is_index) && std::ranges::any_of(entries, is_index)) {
    std::vector<std::string> uuids;
    for (const std::string& entry : entries) {
      const auto gpu = std::ranges::find_if(view.gpus, [&](const Device& each) {
        return each.uuid == entry || (each.index && each.index == parse_number(entry));
      });
      if (gpu != view.gpus.end() && std::ranges::count(uuids, gpu->uuid) == 0)
        uuids.push_back(gpu->uuid);
    }
    entries = uuids;
  }
  return join(entries, ",");
}

}  // namespace gpuseat
