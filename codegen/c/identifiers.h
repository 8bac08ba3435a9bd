#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/program.h"

namespace sdfuse::core {

/// `name` in ASCII letters, digits and single underscores, starting with a letter.
std::string sanitized(std::string_view name);

/// Whether it is spelled as macros are, such as `EOF` or `NX`.
bool is_macro_like(std::string_view identifier);

/// Whether generated code can declare a foreign function of this name, which unlike others cannot be respelled.
bool is_free_for_function(const std::string& identifier);

/// The C identifier of each name in a program: the name itself wherever C, C++, CUDA and their headers allow it.
/// Never handed out: `workspace`, `stream`, `blas`, `status`, CUDA's built-in variables, and all that starts with
/// `sdf_`, `omp_`, `cuda`, `cublas` or `cblas`. Emitters may use those freely.
class Identifiers {
 public:
  explicit Identifiers(const Program& program);

  const std::string& operator[](const std::string& name) const;
  /// An identifier like `wanted` that nothing else has.
  std::string fresh(std::string_view wanted);
  /// Those that a system header might define as macros.
  const std::vector<std::string>& macro_like() const { return macro_like_; }

 private:
  std::unordered_map<std::string, std::string> identifiers_;
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> last_number_;
  std::vector<std::string> macro_like_;
};

}  // namespace sdfuse::core
