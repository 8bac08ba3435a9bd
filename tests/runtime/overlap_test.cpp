#include "runtime/overlap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace sdfuse::core {
namespace {

std::multiset<const std::byte*> bytes_of_elements(const Array& array) {
  std::multiset<const std::byte*> all;
  for (std::int64_t position = 0; position < array.size(); ++position) {
    const Extents subscripts = array.subscripts_of(position);
    std::int64_t offset = 0;
    for (std::size_t d = 0; d < subscripts.size(); ++d) offset += subscripts[d] * array.strides()[d];
    for (int i = 0; i < size_of(array.type()); ++i) all.insert(array.data() + offset * size_of(array.type()) + i);
  }
  return all;
}

TEST(Sharing, AgreesWithAListOfAllBytes) {
  Array memory(Type::U8, {4096});
  std::mt19937 random(1);
  const auto any_view = [&] {
    const Type type = std::array{Type::U8, Type::F32, Type::F64}.at(random() % 3);
    Extents shape(random() % 4);
    Extents strides(shape.size());
    std::ranges::generate(shape, [&] { return random() % 5; });
    std::ranges::generate(strides, [&] { return random() % 24; });
    return Array::borrow(memory.data() + random() % 16 * size_of(type), type, shape, strides);
  };
  int overlapping = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const Array a = any_view();
    const Array b = any_view();
    const auto of_a = bytes_of_elements(a);
    const bool meet = std::ranges::any_of(bytes_of_elements(b), [&](const std::byte* at) { return of_a.contains(at); });
    ASSERT_EQ(sharing_between(a, b), meet ? Sharing::Some : Sharing::None) << trial;
    ASSERT_EQ(sharing_within(a), std::ranges::adjacent_find(of_a) != of_a.end() ? Sharing::Some : Sharing::None)
        << trial;
    overlapping += meet ? 1 : 0;
  }
  EXPECT_GT(overlapping, 500);
}

TEST(Sharing, IsExactForSlicesOfALargeArray) {
  Array memory(Type::U8, {400, 500, 600});
  const Extents dense = memory.strides();
  const Array left = memory.view(0, {400, 500, 300}, dense);
  EXPECT_EQ(sharing_between(left, memory.view(300, {400, 500, 300}, dense)), Sharing::None);
  EXPECT_EQ(sharing_between(left, memory.view(299, {400, 500, 300}, dense)), Sharing::Some);
  const Array even = memory.view(0, {200, 166, 300}, {600'000, 1800, 2});
  EXPECT_EQ(sharing_between(even, memory.view(1, {133, 71, 100}, {900'000, 4200, 6})), Sharing::None);
  EXPECT_EQ(sharing_between(even, memory.view(600, {133, 83, 120}, {900'000, 3600, 5})), Sharing::None);
  EXPECT_EQ(sharing_within(even), Sharing::None);
}

}  // namespace
}  // namespace sdfuse::core
