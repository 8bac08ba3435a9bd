// The target for sdfuse JSON and for DaCe's, which differ in their seeds. Changed bytes would seldom get past the JSON
// parser, so most mutations change one value of the document.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "tests/readers/exercise.h"

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t room);

namespace {

using Json = nlohmann::json;

constexpr int kDeepestWalk = 100;

class Mutator {
 public:
  Mutator(Json& document, unsigned seed) : random_(seed) { collect("", document, 0); }

  /// False if the document is too deep to copy.
  bool mutate() {
    if (is_too_deep_) return false;
    const Place& place = places_[below(places_.size())];
    Json& value = *place.value;
    switch (below(8)) {
      case 0: value = Json(*places_[below(places_.size())].value); break;
      case 1: value = unusual_value(); break;
      case 2:
      case 3: value = Json(namesake_of(place)); break;
      default: change(value);
    }
    return true;
  }

 private:
  struct Place {
    std::string_view key;  // For an item, that of its array.
    Json* value;
  };

  std::size_t below(std::size_t end) { return random_() % end; }

  void collect(std::string_view key, Json& value, int depth) {
    places_.push_back({key, &value});
    is_too_deep_ = is_too_deep_ || depth > kDeepestWalk;
    if (is_too_deep_ || !value.is_structured()) return;
    for (auto part = value.begin(); part != value.end(); ++part) {
      collect(value.is_object() ? std::string_view(part.key()) : key, *part, depth + 1);
    }
  }

  const Json& namesake_of(const Place& place) {
    std::vector<const Json*> namesakes;
    for (const Place& other : places_) {
      if (other.key == place.key && other.value->type() == place.value->type()) namesakes.push_back(other.value);
    }
    return *namesakes[below(namesakes.size())];
  }

  Json unusual_value() {
    static const Json kValues = Json::parse(R"json([
      null, true, false, 0, 1, -1, 0.5, 2147483647, 4294967296, 9223372036854775807, -9223372036854775808, [], {},
      "", "0", "1", "-1", "9223372036854775807", "-9223372036854775808", "1 // 0", "2 ** 64", "0.5", "True"])json");
    return kValues[below(kValues.size())];
  }

  void change(Json& value) {
    constexpr std::size_t kGrowth = 32;
    if (value.is_string()) {
      auto& text = value.get_ref<std::string&>();
      const std::size_t size = text.size();
      text.resize(size + kGrowth);
      text.resize(LLVMFuzzerMutate(text.data(), size, text.size()));
    } else if (value.is_boolean()) {
      value = !value.get<bool>();
    } else if (value.is_number()) {
      value = below(kGrowth / 4);
    } else if (!value.empty()) {
      const auto part = std::next(value.begin(), static_cast<std::ptrdiff_t>(below(value.size())));
      if (value.is_array() && below(2) == 0) {
        value.push_back(Json(*part));
      } else {
        value.erase(part);
      }
    }
  }

  std::minstd_rand random_;
  std::vector<Place> places_;
  bool is_too_deep_ = false;
};

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room, unsigned seed) {
  constexpr unsigned kRareness = 16;
  Json document = Json::parse(data, data + size, nullptr, false);
  if (seed % kRareness != 0 && !document.is_discarded() && Mutator(document, seed).mutate()) {
    const std::string text = document.dump(-1, ' ', false, Json::error_handler_t::ignore);
    if (text.size() <= room) return text.copy(data, room);
  }
  return LLVMFuzzerMutate(data, size, room);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  sdfuse::core::exercise_json({data, size});
  return 0;
}
