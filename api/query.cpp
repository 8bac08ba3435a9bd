#include "sdfuse/query.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/dependence.h"
#include "api/internals.h"
#include "passes/fusion/fusion.h"

namespace sdfuse {
namespace {

/// A node in its sequence.
struct Found {
  const core::Body* body;
  std::size_t position;
  core::Place place;

  const core::NodePtr& node() const { return body->nodes[position]; }
};

/// A program in the form that the analyses need.
class Subject {
 public:
  Subject(const Program& program, const Options& options)
      : original_(Internals::graph(program)),
        options_(to_core(options, original_)),
        graph_(with_unique_names(original_)) {
    graph_.assumptions.insert(graph_.assumptions.end(), options_.assumptions.begin(), options_.assumptions.end());
    context_.emplace(graph_, options_);
    context_->set_explaining(true);
    std::vector<std::string> names;
    for_each_local(original_.body, [&](const core::ContainerPtr& local) { names.push_back(local->name); });
    for_each_local(graph_.body, [&, next = std::size_t{0}](const core::ContainerPtr& local) mutable {
      written_as_[local->name] = names.at(next++);
    });
  }

  const core::Program& graph() const { return graph_; }
  core::PassContext& context() { return *context_; }

  Found find(int id) {
    if (auto found = find(id, graph_.body, context_->outermost())) return *found;
    throw core::Error(fmt::format("there is no node {}", id));
  }

  std::pair<Found, Found> find_siblings(int first, int second) {
    std::pair found(find(first), find(second));
    if (found.first.body != found.second.body) {
      throw core::Error(fmt::format("the nodes {} and {} are not in one sequence", first, second));
    }
    if (found.first.position > found.second.position) std::swap(found.first, found.second);
    return found;
  }

  Effect effect_of(const core::Site& site) const {
    const auto local = written_as_.find(site.memlet.name());
    return {local == written_as_.end() ? site.memlet.name() : local->second, reads(site.use), writes(site.use),
            note_of(site).text, place_of(site.node->origin)};
  }

 private:
  std::optional<Found> find(int id, const core::Body& body, const core::Place& place) {
    for (std::size_t position = 0; position < body.nodes.size(); ++position) {
      const core::Node& node = *body.nodes[position];
      // A pack has the number of its first member.
      if (node.origin.id == id && node.as<core::Pack>() == nullptr) return Found{&body, position, place};
      for (const core::Body* inner : bodies_of(node)) {
        if (auto found = find(id, *inner, place.inside(node, *inner))) return found;
      }
    }
    return std::nullopt;
  }

  const core::Program& original_;
  core::Options options_;
  core::Program graph_;
  std::optional<core::PassContext> context_;
  std::map<std::string, std::string> written_as_;
};

void add_loops(const core::Body& body, int parent, std::vector<Loop>& found) {
  for (const core::NodePtr& node : body.nodes) {
    const auto* loop = node->as<core::Loop>();
    if (loop != nullptr) found.push_back({place_of(node->origin), loop->index, loop->is_map(), parent});
    for (const core::Body* inner : bodies_of(*node))
      add_loops(*inner, loop != nullptr ? node->origin.id : parent, found);
  }
}

/// If `carrier` is given, both sites are inside it and the second runs in a later iteration.
core::Overlap overlap_of(const core::Setting& setting, const core::Site& first, const core::Site& second,
                         const core::Loop* carrier) {
  if (carrier == nullptr) return {setting, first, second};
  core::Overlap overlap = core::Overlap::within(setting, first, second);
  const core::Expr index = core::Expr::variable(carrier->index);
  const core::Expr later = overlap.at_second(index);
  overlap.restrict(precedes(*carrier, index, later));
  return overlap;
}

}  // namespace

Place place_of(const core::Origin& origin) {
  const core::SourceLocation& location = origin.location;
  return {origin.id, location.file ? *location.file : "", location.line, location.column};
}

std::vector<Loop> loops(const Program& program) {
  std::vector<Loop> found;
  add_loops(Internals::graph(program).body, 0, found);
  return found;
}

std::vector<Effect> effects(const Program& program, int node) {
  return at_boundary(Internals::file(program), [&] {
    Subject subject(program, {});
    const core::Effects summary =
        node == 0 ? core::Effects(subject.graph().body) : core::Effects(subject.find(node).node());
    std::vector<const core::Site*> sites;
    for (const core::StorageEffects& storage : summary.storages()) {
      if (node != 0 || storage.container->is_argument()) std::ranges::copy(storage.sites(), std::back_inserter(sites));
    }
    std::ranges::sort(sites, {}, &core::Site::order);
    std::vector<Effect> found(sites.size());
    std::ranges::transform(sites, found.begin(), [&](const core::Site* site) { return subject.effect_of(*site); });
    return found;
  });
}

std::vector<Dependence> dependences(const Program& program, int first, int second) {
  return at_boundary(Internals::file(program), [&] {
    Subject subject(program, {});
    const auto [earlier, later] = subject.find_siblings(first, second);
    const core::Loop* carrier = first == second ? earlier.node()->as<core::Loop>() : nullptr;
    if (first == second && carrier == nullptr) throw core::Error(fmt::format("the node {} is no map or for", first));
    const core::Setting setting{subject.context().solver(), earlier.place.facts, &core::Container::may_change};
    const core::Effects& after = subject.context().effects(later.node());
    std::vector<Dependence> found;
    for (const core::StorageEffects& storage : subject.context().effects(earlier.node()).storages()) {
      const core::StorageEffects* again = after.find(storage.storage);
      for (const core::Site* a : again != nullptr ? storage.sites() : std::vector<const core::Site*>()) {
        for (const core::Site* b : again->sites()) {
          if (!writes(a->use) && !writes(b->use)) continue;
          // A loop's bounds are read once, before its iterations.
          if (carrier != nullptr && (a->scope == nullptr || b->scope == nullptr)) continue;
          const core::Overlap overlap = overlap_of(setting, *a, *b, carrier);
          if (!overlap.is_empty())
            found.push_back({subject.effect_of(*a), subject.effect_of(*b), overlap.refusal().witness});
        }
      }
    }
    return found;
  });
}

std::optional<Refusal> why_not_fuse(const Program& program, int first, int second, const Options& options) {
  return at_boundary(Internals::file(program), [&]() -> std::optional<Refusal> {
    if (first == second) throw core::Error("a loop cannot fuse with itself");
    Subject subject(program, options);
    const auto [earlier, later] = subject.find_siblings(first, second);
    const auto why =
        obstacle_to_merging(*earlier.body, earlier.position, later.position, earlier.place, subject.context());
    if (!why) return std::nullopt;
    Refusal refusal{std::string(name_of(why->reason)), why->container, {}, why->witness, why->remedy};
    for (const core::AccessNote& access : why->accesses)
      refusal.accesses.push_back({access.text, place_of(access.origin)});
    return refusal;
  });
}

}  // namespace sdfuse
