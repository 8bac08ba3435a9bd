#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/program.h"
#include "runtime/array.h"

// How code that is compiled at run time reaches the host's functions, which need not be symbols that a linker can see.
namespace sdfuse::core {

/// The calls that a program makes to its host, each of which now goes to a stub of its own.
class ForeignCalls {
 public:
  ForeignCalls() = default;
  /// Renames the calls in `program`.
  explicit ForeignCalls(Program& program);

  /// As they were written.
  const std::vector<Call>& sites() const { return sites_; }

  /// What the program now calls in place of this site.
  static std::string stub_name(std::size_t site);

  /// A pointer arrives as a view of its container, a value as a scalar.
  using Handler = std::function<void(const Call& site, std::vector<Array>& arguments)>;

  /// While it lives, the stubs that this thread reaches go to `handler`. An exception from that passes through them.
  class Scope {
   public:
    Scope(const ForeignCalls& calls, const Sizes& sizes, const Handler& handler);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    /// What the stubs call, with the address of each argument.
    static void dispatch(int site, void* const* addresses);

   private:
    const ForeignCalls& calls_;
    const Sizes& sizes_;
    const Handler& handler_;
    const Scope* outer_;
  };

 private:
  std::vector<Call> sites_;
};

/// The stubs that ForeignCalls has sent the program's calls to, and `void sdf_connect(dispatch)`, which each thread
/// must call before the entry. Empty if there are none.
std::string foreign_stubs(const Program& program);

}  // namespace sdfuse::core
