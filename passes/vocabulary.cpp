#include "passes/vocabulary.h"

#include <algorithm>

#include "graph/names.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

bool is_in_word(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

void replace_word(std::string& text, const std::string& word, const std::string& replacement) {
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if ((at == 0 || !is_in_word(text[at - 1])) && !is_in_word(text[at + word.size()]))
      text.replace(at, word.size(), replacement);
  }
}

}  // namespace

Vocabulary::Vocabulary(const Program& source) : names_(source.symbols.begin(), source.symbols.end()) {
  for (const ContainerPtr& argument : source.arguments) names_.insert(argument->name);
  for_each_local(source.body, [&](const ContainerPtr& local) { names_.insert(local->name); });
  for_each_node(source.body, [&](const Node& node) {
    if (const auto* loop = node.as<Loop>()) names_.insert(indices_[node.origin.id] = loop->index);
  });
}

std::string Vocabulary::index_of(const Node& loop) const {
  const auto found = indices_.find(loop.origin.id);
  return found != indices_.end() ? found->second : stem_of(loop.as<Loop>()->index);
}

// Each is a name of the source with suffixes, where a number at its end may have changed.
std::string Vocabulary::source_of(const std::string& made) const {
  for (std::size_t end = made.size(); end != 0 && end != std::string::npos; end = made.rfind('_', end - 1)) {
    std::string head = made.substr(0, end);
    if (names_.contains(head)) return head;
    const auto numbered = names_.lower_bound(head + "_");
    if (numbered != names_.end() && stem_of(*numbered) == head) return *numbered;
  }
  return made;
}

void Vocabulary::translate(std::vector<Remark>& refusals, const Program& optimized) const {
  if (refusals.empty()) return;
  std::map<std::string, std::string> made;
  for_each_local(optimized.body, [&](const ContainerPtr& local) {
    if (const std::string source = source_of(local->name); source != local->name) made[local->name] = source;
  });
  for (Remark& remark : refusals) {
    if (!remark.refusal) continue;
    std::vector<std::string*> texts = {&remark.message, &remark.refusal->container};
    for (AccessNote& access : remark.refusal->accesses) texts.push_back(&access.text);
    for (std::string* text : texts) {
      for (const auto& [name, source] : made) replace_word(*text, name, source);
    }
  }
}

}  // namespace sdfuse::core
