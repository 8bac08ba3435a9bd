#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sdfuse/program.h"

#pragma GCC visibility push(default)
namespace sdfuse {

/// Writes a program in reading order. Expressions are in the text form, and may use the names declared so far.
/// A function that throws has added nothing.
class Builder {
 public:
  using Body = std::function<void()>;

  explicit Builder(const std::string& name);
  Builder(Builder&& other) noexcept;
  Builder& operator=(Builder&& other) noexcept;
  ~Builder();

  /// The place in the host's source that messages and remarks name for what follows.
  void at(const std::string& file, int line);

  void symbol(const std::string& name);
  void assume(const std::string& condition);
  void argument(Role role, const std::string& name, Type type, const std::vector<std::string>& shape = {});
  /// It belongs to the body that is being written.
  void transient(const std::string& name, Type type, const std::vector<std::string>& shape = {});

  // Each of these returns the number of its node, for queries and vetoes.

  /// The value is converted to the target's type.
  int assign(const std::string& target, const std::string& value);
  /// `target = op(target, value)`, which iterations of a map may do to one element: `+ * & | ^ min max`.
  int update(const std::string& target, const std::string& op, const std::string& value);
  /// Loops over Python's `range(begin, end, step)`: with independent iterations, and in order.
  int map(const std::string& index, const std::string& begin, const std::string& end, const Body& body,
          std::int64_t step = 1);
  int loop(const std::string& index, const std::string& begin, const std::string& end, const Body& body,
           std::int64_t step = 1);
  int loop_while(const std::string& condition, const Body& body);
  int leave_loop();
  int branch(const std::string& condition, const Body& then, const Body& otherwise = {});
  /// Foreign code. Each argument is `in NAME` or `inout NAME`, which declares its effect on that array, or a value.
  int call(const std::string& function, const std::vector<std::string>& arguments);

  /// Validates what has been written.
  Program finish() const;

 private:
  struct Data;

  std::unique_ptr<Data> data_;
};

}  // namespace sdfuse
#pragma GCC visibility pop
