#include "graph/program.h"

#include <algorithm>

namespace sdfuse::core {

bool ForeignSource::defines(const std::string& function) const {
  return std::ranges::find(functions, function) != functions.end();
}

std::string ForeignSource::text() const {
  std::string all;
  for (const std::string& line : lines) all += line + '\n';
  return all;
}

}  // namespace sdfuse::core
