#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/program.h"
#include "graph/remark.h"

namespace sdfuse::core {

/// The names in the program as its author wrote it, which are the only ones that a refusal may use.
class Vocabulary {
 public:
  Vocabulary() = default;
  explicit Vocabulary(const Program& source);

  /// Of a loop, as it was written.
  std::string index_of(const Node& loop) const;
  /// Replaces each name that the optimizer has made, such as `flux_prev`, by the one that it stems from.
  void translate(std::vector<Remark>& refusals, const Program& optimized) const;

 private:
  std::string source_of(const std::string& made) const;

  std::set<std::string> names_;
  std::map<int, std::string> indices_;
};

}  // namespace sdfuse::core
