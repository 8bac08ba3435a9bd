#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "api/algorithms/access.h"

namespace sdfuse::algorithms {

/// A call on its way to the engine. Each check throws an Error that names the function and the parameter.
class Call {
 public:
  struct Parameter {
    const char* name;
    const Array& array;
  };

  /// The arrays must have one context, and the first must be writable unless the function only returns a result.
  Call(core::arrays::Function function, std::initializer_list<Parameter> parameters);

  const core::arrays::Storage& array(std::size_t position) const { return *request_.arrays[position]; }

  void require_float(std::size_t position) const;
  void require_words(std::size_t position) const;
  void require_same_type(std::size_t a, std::size_t b) const;
  void require_same_length(std::size_t a, std::size_t b) const;
  void require_distinct(std::size_t a, std::size_t b) const;
  [[noreturn]] void fail(const std::string& cause) const;

  void add_scalar(core::Value value) { request_.scalars.push_back(value); }
  void set_axis(std::int64_t axis, std::int64_t inner);
  /// Inserts one more array, for the result. Call it after the checks, since positions change.
  Scalar add_result(std::size_t position, core::Type type);

  void submit() &&;

 private:
  core::arrays::Request request_;
  std::vector<const char*> names_;
};

}  // namespace sdfuse::algorithms
