#include <array>

#include "analysis/analyses.h"
#include "analysis/dataflow/memlets.h"
#include "api/internals.h"
#include "graph/kinds.h"
#include "graph/names.h"
#include "sdfuse/query.h"

namespace sdfuse {
namespace {

std::vector<Dataflow::Memlet> memlets_of(const core::Memlets& memlets) {
  std::vector<Dataflow::Memlet> result;
  for (const auto& [name, memlet] : memlets) {
    Dataflow::Memlet& added = result.emplace_back(Dataflow::Memlet{name, {}});
    for (const core::Subset& subset : memlet.subsets) {
      std::vector<std::string>& spans = added.subsets.emplace_back();
      for (const core::Span& span : subset) spans.push_back(to_string(span));
    }
  }
  return result;
}

/// The solver needs unique names, and the user wants the program's own, so it walks both forms side by side.
class SequenceLister {
 public:
  explicit SequenceLister(const core::Program& program) : unique_(with_unique_names(program)), analyses_(unique_) {
    add(program.body, unique_.body, {});
  }

  std::vector<Dataflow> take() && { return std::move(sequences_); }

 private:
  int add(const core::Body& body, const core::Body& unique, const core::Facts& facts) {
    const auto number = static_cast<int>(sequences_.size());
    sequences_.emplace_back();
    for (std::size_t i = 0; i < body.locals.size(); ++i) written_as_[unique.locals[i]->name] = body.locals[i]->name;

    Dataflow sequence{.edges = edges_of(unique, facts)};
    for (std::size_t position = 0; position < body.nodes.size(); ++position) {
      const core::Node& node = *body.nodes[position];
      const core::Movement& movement = movements_.of(node);
      sequence.nodes.push_back({place_of(node.origin),
                                std::string(kind_name(node)),
                                memlets_of(movement.reads),
                                memlets_of(movement.writes),
                                {}});
      const std::vector<const core::Body*> inner = bodies_of(*unique.nodes[position]);
      for (std::size_t i = 0; i < inner.size(); ++i) {
        const core::Facts inside = facts_inside(facts, *unique.nodes[position], *inner[i]);
        sequence.nodes.back().bodies.push_back(add(*bodies_of(node)[i], *inner[i], inside));
        if (node.as<core::Pack>() != nullptr) sequences_[sequence.nodes.back().bodies.back()].edges.clear();
      }
    }
    sequences_[number] = std::move(sequence);
    return number;
  }

  std::vector<Dataflow::Edge> edges_of(const core::Body& unique, const core::Facts& facts) {
    constexpr std::array kKinds = {"flow", "anti", "output", "control"};
    std::vector<Dataflow::Edge> edges;
    for (const auto& [from, to, kind, storage] : analyses_.dataflow(unique, facts).edges()) {
      const std::string name = storage != nullptr ? storage->container->name : "";
      edges.push_back({static_cast<int>(from), static_cast<int>(to), kKinds.at(static_cast<std::size_t>(kind)),
                       written_as_.try_emplace(name, name).first->second});
    }
    return edges;
  }

  core::Program unique_;
  core::Analyses analyses_;
  core::Movements movements_;
  std::map<std::string, std::string> written_as_;
  std::vector<Dataflow> sequences_;
};

}  // namespace

std::vector<Dataflow> dataflow(const Program& program) {
  return at_boundary(Internals::file(program), [&] { return SequenceLister(Internals::graph(program)).take(); });
}

}  // namespace sdfuse
