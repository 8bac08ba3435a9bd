#pragma once

#include <functional>
#include <variant>

#include "analysis/dataflow/dataflow.h"
#include "passes/context.h"
#include "passes/edits.h"

namespace sdfuse::core {

// A rule is a query that changes nothing and gives a plan or a refusal, and a rewrite that cannot refuse.

/// What a query is asked about. It must outlive the answer.
struct Sequence {
  const Body& body;
  const Place& place;
  PassContext& context;
  mutable const Dataflow* known = nullptr;

  const NodePtr& operator[](std::size_t position) const { return body.nodes[position]; }
  const Dataflow& dataflow() const { return *(known = known != nullptr ? known : &context.dataflow(body, place)); }
};

struct Plan {
  Remark remark;
  std::function<void(Edits&)> rewrite;
};

/// Nothing where the rule does not come into question, or a plan, or a remark with a refusal. Describing a refusal
/// takes time, so most queries give one only while the context is explaining.
using Answer = std::variant<std::monostate, Plan, Remark>;

/// Notes a refusal, or rewrites unless the options forbid it. Returns whether it has rewritten.
bool carry_out(Answer answer, Edits& edits, PassContext& context);

using NodeQuery = Answer (*)(const Sequence&, std::size_t position);

/// The pass that asks a rule about each node of a sequence.
Body at_each_node(const Sequence& sequence, Rule rule, NodeQuery query);

using ArrayQuery = Answer (*)(const Sequence&, const ContainerPtr& array);

/// The same about each array that it declares and uses, and that has no space yet.
Body at_each_array(const Sequence& sequence, ArrayQuery query);

}  // namespace sdfuse::core
