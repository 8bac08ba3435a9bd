#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <vector>

#include "analysis/scratch.h"

namespace sdfuse::core {

/// Says how the iterations of a loop that is marked independent have met. It is no Error, since the program is valid.
struct FalseAssertion {
  std::string what;
  const Node* loop;
};

/// Follows the accesses of one run in order, and throws FalseAssertion at the first that contradicts a mark.
class IndependenceWatch {
 public:
  explicit IndependenceWatch(const Body& program) : scratch_(scratch_of(program)) {}

  void enter(const Node& loop);
  void start_iteration(std::int64_t index) { loops_.back().iteration = index; }
  void leave();

  void set_statement(const Node& node) { statement_ = &node; }
  void read(const Container& container, const std::byte* element);
  void write(const Container& container, const std::byte* element, std::optional<Op> resolve);
  /// The container starts afresh.
  void forget(const Container& container);

 private:
  struct Access {
    const Node* statement = nullptr;
    std::int64_t iteration = 0;
  };
  struct History {
    Access first_read;
    Access last_write;
    std::optional<Op> resolve;  ///< Of all writes.
  };
  using Elements = std::unordered_map<const std::byte*, History>;
  struct Running {
    const Node* loop;
    std::int64_t iteration = 0;
    std::map<std::string, Elements> containers;  ///< Those from outside that it writes.
  };
  struct Left {
    const Node* loop;
    Access write;
  };

  [[noreturn]] void fail(const Running& running, const Container& container, const char* does, const Access& other,
                         const char* did) const;
  void check_not_left(const Container& container, const std::byte* element) const;

  Scratch scratch_;
  std::vector<Running> loops_;
  /// What loops have left in their scratch, which is gone once the iterations have their own.
  std::map<std::string, std::unordered_map<const std::byte*, Left>> left_;
  const Node* statement_ = nullptr;
};

}  // namespace sdfuse::core
