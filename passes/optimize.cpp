#include "passes/optimize.h"

#include <algorithm>
#include <chrono>
#include <functional>

#include "graph/kinds.h"
#include "graph/validate.h"
#include "passes/fusion/fusion.h"
#include "passes/normalize/bind.h"
#include "passes/normalize/flags.h"
#include "passes/normalize/independent.h"
#include "passes/normalize/normalize.h"
#include "passes/overflow/limiter.h"
#include "passes/overflow/wrapping.h"
#include "passes/plan.h"
#include "passes/storage/layout.h"
#include "passes/storage/shrink.h"
#include "passes/sweep.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

using Rewrite = std::function<Body(const Body&, PassContext&)>;

struct Pass {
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

template <Rule kRule, NodeQuery kQuery>
Body by_node(const Body& body, const Place& place, PassContext& context) {
  return at_each_node({body, place, context}, kRule, kQuery);
}

template <Merge kMerge>
Body by_domain(const Body& body, const Place& place, PassContext& context) {
  return fuse_by_domain(body, place, context, kMerge);
}

template <Recompute kPolicy>
Body by_access(const Body& body, const Place& place, PassContext& context) {
  return recompute_transients(body, place, context, kPolicy);
}

/// These run in turn, until none changes anything, at the start and after every fusion pass that did.
std::vector<Pass> normalization(const Pass& limits) {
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
      {"parallelize", Sweep(by_node<Rule::Parallelize, plan_map>), true},
      {"unroll", Sweep(by_node<Rule::Unroll, plan_unroll>)},
  };
}

/// Ranked from those that cost nothing to those that close off other choices. The first that applies is taken, and then
/// the list starts over. Each lowers the number of loops, of arrays, or of loops around a map, or applies once to a
/// statement, so this ends.
std::vector<Pass> fusion() {
  return {
      {"scratch", Sweep(by_node<Rule::Privatize, plan_private_scratch>)},
      {"specialize", Sweep(by_node<Rule::Specialize, plan_specialize>)},
      {"small products", Sweep(by_node<Rule::Specialize, plan_small_products>)},
      {"piecewise", Sweep(by_node<Rule::Simplify, plan_piecewise_bounds>)},
      {"dead stores", Sweep(by_node<Rule::DeadCode, plan_dead_store>)},
      {"lift", Sweep(by_node<Rule::Lift, plan_lift>), true},
      {"same domain", Sweep(by_domain<Merge::SameDomain>)},
      {"buffer", Sweep(by_node<Rule::Recompute, plan_buffer>)},
      {"recompute", Sweep(by_access<Recompute::ClearGain>)},
      {"delinearize", Sweep(by_node<Rule::Delinearize, plan_delinearize>)},
      {"all maps", Sweep(by_domain<Merge::AllMaps>)},
      {"tile", Sweep(tile_stencils), true},
      {"some maps", Sweep(by_domain<Merge::SomeMaps>), true},
      {"ordered", Sweep(by_domain<Merge::Ordered>), true},
      {"recompute the rest", Sweep(by_access<Recompute::AnyGain>), true},
      {"embed", Sweep(by_domain<Merge::Embed>)},
      {"rings", Sweep(fold_into_rings), true},
      {"wavefront", Sweep(by_node<Rule::Parallelize, plan_wavefront>)},
      {"hold", Sweep(by_node<Rule::Carry, plan_hold>)},
      {"carry", Sweep(by_node<Rule::Carry, plan_carry>), true},
      {"layout", Sweep(choose_layouts)},
  };
}

class Pipeline {
 public:
  Pipeline(Program program, const Options& options, const Program& source)
      : program_(std::move(program)), context_(program_, options) {
    context_.set_source(source);
    for_each_node(program_.body, [&](const Node&) { most_rounds_ += tuning::kRoundsPerNode; });
    most_rounds_ = options.most_rounds.value_or(most_rounds_);
  }

  Optimized run() && {
    apply({"flags", gather_flags_of_maps});
    if (context_.options().fp == FpMode::Exact) apply({"pin reductions", pin_reductions});
    if (context_.options().optimize) {
      apply(limits_);
      if (context_.allows(Rule::Pack)) apply({"dissolve packs", Sweep(dissolve_packs)});
      program_.body = rewrite_exprs(program_.body, simplify);
      apply({"layout", Sweep(choose_layouts)});
      reach_fixpoint();
      // Packing reorders, and a new order may let a value be forwarded that could not be before.
      const Pass gather{"gather", as_one(Rule::Simplify, "put independent loops side by side", Sweep(gather_maps))};
      for (int round = 0; round < tuning::kMostReorderings && apply(gather); ++round) reach_fixpoint();
      explain();
      apply({"pack", Sweep(pack_maps)});
      program_.body = limiter_.relax(program_.body, Limiter::Loops::All);
    }
    std::vector<Remark> remarks = context_.take_remarks(program_);
    return {context_.options().optimize ? with_plain_names(program_) : std::move(program_), std::move(remarks)};
  }

 private:
  bool apply(const Pass& pass) {
    const auto start = std::chrono::steady_clock::now();
    Body result = pass.rewrite(program_.body, context_);
    if (const auto& report = context_.options().on_pass) {
      report(pass.name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    if (result == program_.body) return false;
    program_.body = std::move(result);
    if (context_.options().verify_each) verify(pass);
    return true;
  }

  void verify(const Pass& pass) const {
    try {
      validate(program_);
    } catch (const Error& error) {
      throw InternalError("after the pass '" + std::string(pass.name) + "': " + error.what());
    }
  }

  /// Says when a loop toward a fixpoint must stop.
  bool gives_up_after(std::int64_t rounds) {
    has_given_up_ = has_given_up_ || rounds >= most_rounds_;
    return rounds >= most_rounds_;
  }

  void normalize() {
    const std::size_t count = normalization_.size();
    for (std::size_t turn = 0, unchanged = 0; unchanged < count; ++turn) {
      if (gives_up_after(static_cast<std::int64_t>(turn / count) - 1)) return;
      unchanged = apply(normalization_[turn % count]) ? 0 : unchanged + 1;
    }
  }

  void reach_fixpoint() {
    for (std::int64_t round = 0;; ++round) {
      normalize();
      context_.analyses().forget_unused();
      if (has_given_up_ || gives_up_after(round)) return;
      if (std::ranges::any_of(fusion_, [&](const Pass& pass) { return apply(pass); })) continue;
      // Unknown sizes are guessed from the loops, which have changed. The sweeps must then look at everything again.
      if (!context_.refresh_estimate(program_)) return;
      normalization_ = normalization(limits_);
      fusion_ = fusion();
    }
  }

  // The loop that stands by for the unlikely case of a test leaves nothing undone.
  Body without_fallbacks(const Body& body) const {
    Body result = body;
    for (NodePtr& node : result.nodes) {
      const auto* branch = node->as<Branch>();
      if (branch != nullptr && !branch->otherwise.nodes.empty() &&
          context_.has_applied(Rule::Specialize, node->origin)) {
        node = make_node(node->origin, Branch{branch->condition, branch->then, {}});
      }
      if (!is_map(*node)) node = map_bodies(node, [&](const Body& inner) { return without_fallbacks(inner); });
    }
    return result;
  }

  // At the fixpoint nothing applies any more, so one more round collects just the refusals that stand.
  void explain() {
    context_.set_explaining(true);
    if (has_given_up_) {
      context_.refused({Rule::Simplify,
                        "the optimizer stopped after " + std::to_string(most_rounds_) +
                            " rounds without reaching a fixpoint, so the result is right but may be slow",
                        {},
                        Refusal{},
                        traffic_bytes(program_, context_.costs())});
    }
    const Body explained = without_fallbacks(program_.body);
    for (const std::vector<Pass>* passes : {&normalization_, &fusion_}) {
      for (const Pass& pass : *passes) {
        if (pass.explains) pass.rewrite(explained, context_);
      }
    }
    context_.set_explaining(false);
  }

  Program program_;
  PassContext context_;
  std::int64_t most_rounds_ = tuning::kSpareRounds;
  bool has_given_up_ = false;
  Limiter limiter_{program_};
  Pass limits_{"limits", [this](const Body& body, PassContext&) { return limiter_.limit(body); }};
  std::vector<Pass> normalization_ = normalization(limits_);
  std::vector<Pass> fusion_ = fusion();
};

}  // namespace

Optimized optimize(const Program& program, const Options& options) {
  const Program marked = with_loops_marked(program, options.independent);
  std::vector<Remark> assertions;
  Program assumed = with_asserted_maps(with_assertions_spelled_out(marked), assertions);
  assumed.assumptions.insert(assumed.assumptions.end(), options.assumptions.begin(), options.assumptions.end());
  if (!options.defines.empty()) {
    // Binding folds expressions, and shows which of them cannot wrap after all.
    assumed = with_wrapping_marked(bind_defines(with_wrapping_marked(assumed), options.defines));
  }
  Optimized result = Pipeline(with_unique_names(assumed), options, marked).run();
  result.remarks.insert(result.remarks.end(), assertions.begin(), assertions.end());
  return result;
}

}  // namespace sdfuse::core
