#include "passes/optimize.h"

#include <algorithm>
#include <chrono>
#include <functional>

#include "graph/validate.h"
#include "passes/fusion/fusion.h"
#include "passes/normalize/bind.h"
#include "passes/normalize/normalize.h"
#include "passes/overflow/limiter.h"
#include "passes/overflow/wrapping.h"
#include "passes/storage/shrink.h"
#include "passes/sweep.h"

namespace sdfuse::core {
namespace {

constexpr int kMostReorderings = 3;
// Far more than any program has needed. Should two rules ever undo each other, the result is still right.
constexpr std::int64_t kSpareRounds = 1000;
constexpr std::int64_t kRoundsPerNode = 4;

using Rewrite = std::function<Body(const Body&, PassContext&)>;

struct Step {
  std::string_view name;
  Rewrite rewrite;
  bool explains = false;  // Whether its refusals are the last word on a pair of loops or an array.
};

/// A rewrite of the whole program that counts as one application of `rule`.
Rewrite as_one(Rule rule, const char* message, Rewrite rewrite) {
  return [=, rewrite = std::move(rewrite)](const Body& body, PassContext& context) {
    return context.allows(rule) ? context.swept(rule, message, body, rewrite(body, context)) : body;
  };
}

template <Merge kMerge>
Body by_domain(const Body& body, const Place& place, PassContext& context) {
  return fuse_by_domain(body, place, context, kMerge);
}

template <Recompute kPolicy>
Body by_access(const Body& body, const Place& place, PassContext& context) {
  return recompute_transients(body, place, context, kPolicy);
}

/// These run in turn, until none changes anything, at the start and after every fusion step that did.
std::vector<Step> normalization(const Step& limits) {
  return {
      limits,
      {"control", as_one(Rule::Simplify, "simplified branches and bounds", Sweep(simplify_control))},
      {"shrink", Sweep(shrink_transients, Sweep::Order::OuterFirst)},
      {"propagate",
       as_one(Rule::Simplify, "propagated values",
              [](const Body& body, PassContext& context) { return propagate_values(body, context.names()); })},
      {"privatize",
       as_one(Rule::Privatize, "made scalars private",
              [](const Body& body, PassContext& context) { return privatize_scalars(body, context.names()); })},
      {"dead code",
       as_one(Rule::DeadCode, "removed dead code",
              [](const Body& body, PassContext&) { return keep_observed(body, &Container::is_argument); })},
      {"merge", as_one(Rule::Simplify, "joined the parts of statements",
                       [](const Body& body, PassContext&) { return merge_statements(body); })},
      limits,
      {"resolution", as_one(Rule::Simplify, "dropped needless conflict resolution", drop_needless_resolution)},
      {"parallelize", Sweep(parallelize_loops), true},
      {"unroll", Sweep(unroll_short_loops)},
  };
}

/// Ranked from those that cost nothing to those that close off other choices. The first that applies is taken, and then
/// the list starts over. Each lowers the number of loops, of arrays, or of loops around a map, or applies once to a
/// statement, so this ends.
std::vector<Step> fusion() {
  return {
      {"dead stores", Sweep(remove_dead_stores)},
      {"lift", Sweep(lift_maps), true},
      {"same domain", Sweep(by_domain<Merge::SameDomain>)},
      {"buffer", Sweep(buffer_overwrites)},
      {"recompute", Sweep(by_access<Recompute::ClearGain>)},
      {"delinearize", Sweep(delinearize_loops)},
      {"all maps", Sweep(by_domain<Merge::AllMaps>)},
      {"tile", Sweep(tile_stencils)},
      {"some maps", Sweep(by_domain<Merge::SomeMaps>), true},
      {"ordered", Sweep(by_domain<Merge::Ordered>), true},
      {"embed", Sweep(by_domain<Merge::Embed>)},
      {"recompute the rest", Sweep(by_access<Recompute::AnyGain>), true},
      {"rings", Sweep(fold_into_rings), true},
      {"carry", Sweep(carry_levels)},
  };
}

class Pipeline {
 public:
  Pipeline(Program program, const Options& options) : program_(std::move(program)), context_(program_, options) {
    for_each_node(program_.body, [&](const Node&) { rounds_left_ += kRoundsPerNode; });
  }

  Optimized run() && {
    if (context_.options().fp == FpMode::Exact) apply({"pin reductions", pin_reductions});
    if (context_.options().optimize) {
      apply(limits_);
      if (context_.allows(Rule::Pack)) apply({"dissolve packs", Sweep(dissolve_packs)});
      program_.body = rewrite_exprs(program_.body, simplify);
      reach_fixpoint();
      // Packing reorders, and a new order may let a value be forwarded that could not be before.
      const Step gather{"gather", as_one(Rule::Simplify, "put independent loops side by side", Sweep(gather_maps))};
      for (int round = 0; round < kMostReorderings && apply(gather); ++round) reach_fixpoint();
      explain();
      apply({"pack", Sweep(pack_maps)});
      program_.body = limiter_.relax(program_.body, Limiter::Loops::All);
      program_ = with_plain_names(program_);
    }
    return {std::move(program_), context_.take_remarks()};
  }

 private:
  bool apply(const Step& step) {
    const auto start = std::chrono::steady_clock::now();
    Body result = step.rewrite(program_.body, context_);
    if (const auto& report = context_.options().on_pass) {
      report(step.name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    if (result == program_.body) return false;
    program_.body = std::move(result);
    if (context_.options().verify_each) verify(step);
    return true;
  }

  void verify(const Step& step) const {
    try {
      validate(program_);
    } catch (const Error& error) {
      throw InternalError("after the step '" + std::string(step.name) + "': " + error.what());
    }
  }

  void normalize() {
    for (std::size_t next = 0, unchanged = 0; unchanged < normalization_.size();
         next = (next + 1) % normalization_.size()) {
      unchanged = apply(normalization_[next]) ? 0 : unchanged + 1;
    }
  }

  void reach_fixpoint() {
    do {
      normalize();
      context_.analyses().forget_unused();
    } while (--rounds_left_ > 0 && std::ranges::any_of(fusion_, [&](const Step& step) { return apply(step); }));
  }

  // At the fixpoint nothing applies any more, so one more round collects just the refusals that stand.
  void explain() {
    context_.set_explaining(true);
    for (const std::vector<Step>* steps : {&normalization_, &fusion_}) {
      for (const Step& step : *steps) {
        if (step.explains) step.rewrite(program_.body, context_);
      }
    }
    context_.set_explaining(false);
  }

  Program program_;
  PassContext context_;
  std::int64_t rounds_left_ = kSpareRounds;
  Limiter limiter_{program_};
  Step limits_{"limits", [this](const Body& body, PassContext&) { return limiter_.limit(body); }};
  std::vector<Step> normalization_ = normalization(limits_);
  std::vector<Step> fusion_ = fusion();
};

}  // namespace

Optimized optimize(const Program& program, const Options& options) {
  Program assumed = program;
  assumed.assumptions.insert(assumed.assumptions.end(), options.assumptions.begin(), options.assumptions.end());
  if (!options.defines.empty()) {
    // Binding folds expressions, and shows which of them cannot wrap after all.
    assumed = with_wrapping_marked(bind_defines(with_wrapping_marked(assumed), options.defines));
  }
  return Pipeline(with_unique_names(assumed), options).run();
}

}  // namespace sdfuse::core
