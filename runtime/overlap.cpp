#include "runtime/overlap.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

// Not a question for the solver: it comes up in each call, and usual strides settle it in a few divisions.
namespace sdfuse::core {
namespace {

constexpr std::int64_t kLeastSearchSteps = 1 << 16;

/// `stride * k`, for a k from 0 to `last`.
struct Multiple {
  std::int64_t stride;
  std::int64_t last;
};

/// The numbers that are a sum of one value of each multiple.
class Sums {
 public:
  Sums(std::vector<Multiple> multiples, std::int64_t budget) : budget_(kLeastSearchSteps + budget) {
    std::erase_if(multiples, [](const Multiple& each) { return each.stride == 0 || each.last == 0; });
    std::ranges::sort(multiples, {}, &Multiple::stride);
    for (const Multiple& next : multiples) add(next);
    for (const Multiple& each : multiples_) {
      reach_.push_back(reach_.back() + each.stride * each.last);
      divisor_.push_back(std::gcd(divisor_.back(), each.stride));
    }
  }

  Sharing hold(std::int64_t number) { return search(number, multiples_.size()); }

 private:
  // A finer multiple that fills the gaps of a coarser one takes its place.
  void add(const Multiple& coarse) {
    const auto fine = std::ranges::find_if(multiples_, [&](const Multiple& each) {
      return coarse.stride % each.stride == 0 && each.last + 1 >= coarse.stride / each.stride;
    });
    if (fine == multiples_.end()) return multiples_.push_back(coarse);
    fine->last += coarse.stride / fine->stride * coarse.last;
  }

  Sharing search(std::int64_t number, std::size_t count) {
    if (--budget_ < 0) return Sharing::Unknown;
    if (number < 0 || number > reach_[count]) return Sharing::None;
    if (count == 0) return Sharing::Some;
    if (number % divisor_[count] != 0) return Sharing::None;
    const auto [stride, last] = multiples_[count - 1];
    for (std::int64_t k = std::min(last, number / stride); k >= 0 && number - k * stride <= reach_[count - 1]; --k) {
      if (const Sharing found = search(number - k * stride, count - 1); found != Sharing::None) return found;
    }
    return Sharing::None;
  }

  std::vector<Multiple> multiples_;
  // Of the first 0, 1, 2, ... multiples: their largest sum, and what divides all their sums.
  std::vector<std::int64_t> reach_ = {0};
  std::vector<std::int64_t> divisor_ = {0};
  std::int64_t budget_;
};

}  // namespace

// Counting up from a's first byte and down from b's last, they meet if the two offsets add up to the distance.
Sharing sharing_between(const Array& a, const Array& b) {
  if (a.size() == 0 || b.size() == 0) return Sharing::None;
  const auto distance = static_cast<std::int64_t>(std::bit_cast<std::uintptr_t>(b.data()) + b.bytes().size() - 1 -
                                                  std::bit_cast<std::uintptr_t>(a.data()));
  if (distance < 0 || distance >= std::ssize(a.bytes()) + std::ssize(b.bytes()) - 1) return Sharing::None;
  std::vector<Multiple> multiples;
  for (const Array* array : {&a, &b}) {
    for (std::size_t d = 0; d < array->shape().size(); ++d) {
      if (array->shape()[d] == 1) continue;
      multiples.push_back({array->strides()[d] * size_of(array->type()), array->shape()[d] - 1});
    }
  }
  Sums offsets(std::move(multiples), a.size() + b.size());
  for (int inside = 0; inside < size_of(a.type()) + size_of(b.type()) - 1; ++inside) {
    if (const Sharing found = offsets.hold(distance - inside); found != Sharing::None) return found;
  }
  return Sharing::None;
}

// Two subscripts differ by 1 or more in some last dimension, and by anything in those before it.
Sharing sharing_within(const Array& array) {
  std::vector<Multiple> before;
  std::int64_t reach = 0;
  for (std::size_t d = 0; d < array.shape().size() && array.size() > 0; ++d) {
    const std::int64_t stride = array.strides()[d];
    const std::int64_t last = array.shape()[d] - 1;
    if (last == 0) continue;
    before.push_back({stride, last - 1});
    if (const Sharing found = Sums(before, array.size()).hold(reach - stride); found != Sharing::None) return found;
    before.back().last = 2 * last;
    reach += stride * last;
  }
  return Sharing::None;
}

}  // namespace sdfuse::core
