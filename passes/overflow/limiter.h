#pragma once

#include <cstdint>
#include <unordered_map>

#include "analysis/bounds/numeric.h"

namespace sdfuse::core {

/// Makes a program safe for rewrites that compute with its bounds and guards, as if integers had no end.
///
///   if i <= last                ->  if i <= limited(last)
///   for i in 0:last             ->  for i in 0:limited(last)
///   for i in t0:t1 { s += i }   ->  for i in 0:limited(count) { s += t0 + i }
///   a[i] = (3 * i * i) % 3      ->  a[i] = wrapping(3 * i * i) % 3
class Limiter {
 public:
  /// Names must be unique.
  explicit Limiter(const Program& program) : bounds_(program), surveyed_(program.body) {}

  /// It must run again whenever values have been propagated. It then also drops what has become needless.
  Body limit(const Body& body);

  enum class Loops : std::uint8_t {
    All,
    Unmapped,  ///< Generated code computes with the bounds of the others.
  };
  /// After the last rewrite: takes the limits off again wherever nothing has been added to them.
  Body relax(const Body& body, Loops which);

 private:
  enum class Reach : std::uint8_t { Anything, Inputs };

  Body limit_body(const Body& body);
  NodePtr limit_loop(const NodePtr& node);
  Expr limit_parts(const Expr& expr);
  Expr limit_test(const Expr& test);
  Expr limit_bound(const Expr& bound);
  Expr moderated(const Expr& expr, Reach reach) const;
  Expr moderated_extreme(const Expr& extreme, Reach reach) const;

  Body relax_body(const Body& body, Loops which) const;
  Expr relax_parts(const Expr& expr) const;
  Expr relaxed(const Expr& bound) const;
  void survey(const Body& body);

  Bounds bounds_;
  Body surveyed_;
  Body last_result_;
  std::unordered_map<Expr, Expr> as_written_;  ///< Bounds and sides of tests, by their limited form.
};

}  // namespace sdfuse::core
