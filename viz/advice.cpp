#include "viz/advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/remark.h"
#include "viz/strings.h"

namespace sdfuse::core::viz {
namespace {

Advice usual_advice(Reason reason) {
  using enum Reason;
  switch (reason) {
    case Dependence:
      return {"two accesses to one element would change their order",
              "a change to the program, so that these iterations no longer share an element"};
    case PathThroughThird:
      return {"a third step depends on the first, and the second depends on it",
              "whatever lets the step between them fuse too"};
    case DataDependent:
      return {"a subscript or bound is not known until run time",
              "-D for the value if it is a scalar input; otherwise subscripts that are affine in the indices"};
    case MayAlias: return {"the arguments may overlap", "dropping may_alias, if no caller passes overlapping arrays"};
    case SideEffects: return {"calls of foreign code keep their number and order", "moving the call out of the loop"};
    case EarlyExit:
      return {"a break makes each iteration depend on those before it",
              "a condition on the body in place of the break"};
    case DomainsDiffer:
      return {"no permutation, shift or reversal lines the loops up",
              "loops that walk the shared array along the same dimensions"};
    case InputOverwritten:
      return {"an input has changed by the time the value is read", "writing the new values to a second array"};
    case NotInvertible:
      return {"the element does not determine the iteration that writes it",
              "writing each element once, at subscripts that are the loops' indices"};
    case ReductionOrder: return {"the floating-point mode fixes the order of this reduction", "a looser --fp mode"};
    case LosesParallelism:
      return {"too few parallel iterations would remain for the target", "--size, if the real sizes are larger"};
    case Unprofitable:
      return {"the cost model expects no gain", "--size, if the real sizes differ; otherwise it is best left"};
    case StillLive:
      return {"its values outlive the loop that makes them", "whatever lets its writers fuse with all its readers"};
    case TargetLimit: return {"the kernel would exceed a limit of the target", "smaller kernels, or another --block"};
    case Vetoed:
      return {"it is legal, but the host or the compiled figures forbid it",
              "leaving out the veto, or --check-resources"};
    case Unknown: break;
  }
  return {"the analysis could not decide within its budget", "-D for some symbols, or simpler subscripts and bounds"};
}

}  // namespace

Advice advice_on(std::string_view reason, const std::string& remedy) {
  auto known = Reason{};
  while (known != Reason::Unknown && name_of(known) != reason) {
    known = static_cast<Reason>(static_cast<int>(known) + 1);
  }
  Advice advice = usual_advice(known);
  if (!remedy.empty()) advice.remedy = remedy;
  return advice;
}

std::string without_folder(std::string message, const std::string& file) {
  const std::size_t folder = file.rfind('/') + 1;
  for (std::size_t at = 0; folder > 0 && (at = message.find(file, at)) != std::string::npos;
       at += file.size() - folder) {
    message.erase(at, folder);
  }
  return message;
}

std::string sizes_text(const Sizes& sizes, const std::vector<std::string>& guessed) {
  constexpr std::size_t kRoom = 90;
  std::vector<std::string> items;
  for (const bool wants_guess : {false, true}) {
    for (const auto& [symbol, size] : sizes) {
      if ((std::ranges::count(guessed, symbol) > 0) == wants_guess)
        items.push_back(printable(fmt::format("{} = {}", symbol, size)));
    }
  }
  return folded_list(items, kRoom);
}

}  // namespace sdfuse::core::viz
