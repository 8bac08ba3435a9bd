#include "codegen/cuda/launch/setup.h"

#include <bitset>
#include <set>

#include "codegen/cuda/launch/descriptor.h"
#include "codegen/cuda/launch/descriptor_fields.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using Bytes = std::vector<std::byte>;

CubinKernel sample(int sm) {
  const int start = compute_class_for_sm(sm).bank_zero.size;
  return {.name = "k",
          .registers = 40,
          .static_shared = 1008,
          .stack = 8,
          .barriers = 2,
          .code = {0, 1100},
          .banks = {{0, {0, start + 12}}, {3, {0, 400}}},
          .parameter_area = {start, 12},
          .parameters = {{0, 8}, {8, 4}}};
}

LaunchSetup accepted(const CubinKernel& kernel, int sm) {
  return std::get<LaunchSetup>(set_up_launch(kernel, compute_class_for_sm(sm)));
}

std::string refusal(const CubinKernel& kernel) {
  return to_string(std::get<LimitExceeded>(set_up_launch(kernel, compute_class_for_sm(86))));
}

std::uint64_t bits(const Bytes& bytes, int high, int low) {
  std::uint64_t value = 0;
  for (int bit = high; bit >= low; --bit)
    value = value << 1U | (std::to_integer<unsigned>(bytes.at(bit / 8)) >> bit % 8 & 1U);
  return value;
}

std::uint64_t word(const Bytes& bytes, int offset, int size = 4) {
  return bits(bytes, 8 * (offset + size) - 1, 8 * offset);
}

TEST(LaunchSetup, GivesTheLimitsOfAKernel) {
  const LaunchSetup setup = accepted(sample(86), 86);
  EXPECT_EQ(setup.own_shared, 2048);
  EXPECT_EQ(setup.max_dynamic_shared, 100352);
  EXPECT_EQ(setup.local_bytes, 584);
  for (const auto& [registers, threads] : {std::pair{0, 1024}, {64, 1024}, {72, 896}, {128, 512}, {255, 256}}) {
    EXPECT_EQ(accepted({.registers = registers}, 90).max_threads, threads);
  }
  EXPECT_EQ(accepted({.registers = 255, .launch_bound = 96}, 90).max_threads, 96);
}

TEST(LaunchSetup, SuppliesAMissingBankZero) {
  for (const auto& [sm, size] : {std::pair{80, 352}, {90, 528}, {120, 896}}) {
    const ConstantBank first = accepted({.banks = {{3, {0, 4}}}}, sm).kernel.banks.front();
    EXPECT_EQ(first.index, 0);
    EXPECT_EQ(first.contents.size, size);
  }
}

TEST(LaunchSetup, RefusesWithTheLimitAndBothNumbers) {
  EXPECT_EQ(refusal({.static_shared = 101377}), "static and reserved shared memory is 102401, but the limit is 102400");
  EXPECT_EQ(refusal({.registers = 256}), "the number of registers is 256, but the limit is 255");
  EXPECT_EQ(refusal({.banks = {{8, {}}}}), "the index of a constant bank is 8, but the limit is 7");
  EXPECT_EQ(refusal({.banks = {{3, {0, 65537}}}}), "the size of constant bank 3 is 65537, but the limit is 65536");
  EXPECT_EQ(refusal({.parameter_area = {352, 8}}), "the end of the parameters in bank 0 is 360, but the limit is 352");
  EXPECT_THAT([] { compute_class(0xc5c0); }, FailsWith("the compute class 0xc5c0 is not known"));
}

TEST(LaunchSetup, ChecksEachLaunch) {
  const LaunchSetup setup = accepted({.name = "k", .registers = 128}, 86);
  EXPECT_THAT([&] { check_launch(setup, {.grid = {1, 65536, 1}}); }, FailsWith("grid y is 65536"));
  EXPECT_THAT([&] { check_launch(setup, {.block = {1, 1, 65}}); }, FailsWith("block z is 65"));
  EXPECT_THAT([&] { check_launch(setup, {.block = {32, 17, 1}}); },
              FailsWith("size is 544, but must be from 1 to 512"));
  EXPECT_THAT([&] { check_launch(setup, {.dynamic_shared = 101377}); }, FailsWith("from 0 to 101376"));
}

const LaunchShape kShape = {{70000, 5, 6}, {32, 4, 2}, 9000};

TEST(BankZero, HoldsTheDriversValuesAndThenTheArguments) {
  struct Offsets {
    int sm, block, grid, local, stack, dynamic, parameters;
  };
  for (const Offsets at : {Offsets{89, 0, 0xc, 0x20, 0x28, 0x2c, 0x160}, Offsets{90, 0, 0xc, 0x20, 0x28, 0x2c, 0x210},
                           Offsets{120, 0x360, 0x370, 0x2f8, 0x37c, 0x2ac, 0x380}}) {
    const Bytes bank = bank_zero(accepted(sample(at.sm), at.sm), kShape, {.shared = 1, .local = 0x7200000000},
                                 {Bytes(8, std::byte{1}), Bytes(4, std::byte{2})});
    EXPECT_EQ(bank.size(), at.parameters + 12);
    EXPECT_THAT(
        (std::array{word(bank, at.block), word(bank, at.block + 8), word(bank, at.grid), word(bank, at.grid + 4),
                    word(bank, at.local, 8), word(bank, at.stack), word(bank, at.dynamic)}),
        testing::ElementsAre(32, 2, 70000, 5, 0x7200000000, 0xfffdc0, 9000));
    EXPECT_EQ(word(bank, at.parameters + 6), 0x02020101);
  }
}

TEST(BankZero, RefusesWrongArguments) {
  const LaunchSetup setup = accepted(sample(90), 90);
  EXPECT_THAT([&] { bank_zero(setup, {}, {}, {}); }, FailsWith("takes 2 arguments, not 0"));
  EXPECT_THAT([&] { bank_zero(setup, {}, {}, {Bytes(8), Bytes(8)}); },
              FailsWith("argument 1 must have 4 bytes, not 8"));
}

TEST(Descriptor, FieldsAreInOrderAndApart) {
  for (std::size_t version = 0; version < kDescriptorBytes.size(); ++version) {
    std::set<int> taken;
    int number = 0;
    for (const FieldInfo& info : descriptor_fields()) {
      EXPECT_EQ(static_cast<int>(info.field), number++);
      const Placement& place = info.by_version[version];
      for (int bank = 0; bank < (place.stride == 0 ? 1 : kBankCount); ++bank) {
        for (const Bits& run : {place.bits, place.upper}) {
          for (int i = 0; i < run.width(); ++i)
            EXPECT_TRUE(taken.insert(run.low + i + bank * place.stride).second) << info.name;
        }
      }
    }
    EXPECT_LT(*taken.rbegin(), 8 * kDescriptorBytes[version]);
  }
}

/// A field as NVIDIA's headers give it, and its value for the launch of expect_descriptor.
struct Published {
  int high, low;
  std::uint64_t value;
};

/// Also checks that every other bit is 0.
void expect_descriptor(int sm, std::size_t size, const std::vector<Published>& fields) {
  const LaunchPlacement placement = {.sass_version = 0x5a,
                                     .code = 0x123456789a80,
                                     .banks = {0x1100000100, 0, 0, 0x3300000300},
                                     .next = 0x44000400,
                                     .release = {{0x5500000550, 0x6600000066}}};
  const Bytes bytes = encode_descriptor(accepted(sample(sm), sm), kShape, placement);
  ASSERT_EQ(bytes.size(), size);
  std::size_t ones = 0;
  for (const std::byte byte : bytes) ones += std::bitset<8>(std::to_integer<unsigned>(byte)).count();
  for (const auto& [high, low, value] : fields) {
    EXPECT_EQ(bits(bytes, high, low), value) << "bits " << high << ":" << low;
    ones -= std::bitset<64>(value).count();
  }
  EXPECT_EQ(ones, 0);
}

// clang-format off
TEST(Descriptor, Version3) {
  expect_descriptor(86, 256, {
      {583, 580, 3}, {133, 128, 0x3f}, {134, 134, 1}, {1663, 1656, 0x5a},
      {378, 378, 1}, {382, 382, 1}, {369, 368, 1}, {189, 186, 15},
      {415, 384, 70000}, {431, 416, 5}, {463, 448, 6}, {607, 592, 32}, {623, 608, 4}, {639, 624, 2},
      {656, 648, 40}, {767, 763, 2}, {561, 544, 11136}, {567, 562, 5}, {574, 569, 26}, {662, 657, 5}, {1623, 1600, 592},
      {1567, 1536, 0x56789a80}, {1584, 1568, 0x1234}, {287, 256, 0x3456789a}, {1640, 1632, 0x12}, {1649, 1641, 4},
      {1055, 1024, 0x100}, {1072, 1056, 0x11}, {1087, 1075, 23}, {640, 640, 1}, {1074, 1074, 1},
      {1247, 1216, 0x300}, {1264, 1248, 0x33}, {1279, 1267, 25}, {643, 643, 1},
      {511, 480, 0x440004}, {512, 512, 1}, {515, 513, 1}, {516, 516, 1},
      {823, 823, 1}, {831, 830, 2}, {829, 829, 1}, {799, 768, 0x550}, {807, 800, 0x55}, {863, 832, 0x66}, {895, 864, 0x66}});
}

TEST(Descriptor, Version4) {
  expect_descriptor(90, 384, {
      {583, 580, 4}, {25, 23, 2}, {21, 16, 0x3f}, {543, 536, 0x5a},
      {568, 568, 1}, {569, 569, 1}, {1137, 1136, 1}, {605, 602, 15},
      {1055, 1024, 70000}, {1071, 1056, 5}, {1103, 1088, 6}, {1167, 1152, 32}, {1183, 1168, 4}, {1199, 1184, 2},
      {1208, 1200, 40}, {1215, 1211, 2}, {601, 584, 11136}, {613, 608, 5}, {619, 614, 58}, {625, 620, 5}, {567, 544, 592},
      {1247, 1216, 0x56789a80}, {1272, 1248, 0x1234}, {1375, 1344, 0x3456789a}, {1392, 1376, 0x12}, {1401, 1393, 4},
      {1567, 1536, 0x44000004}, {1599, 1587, 34}, {416, 416, 1}, {419, 419, 1},
      {1759, 1728, 0xcc00000c}, {1791, 1779, 25}, {428, 428, 1},
      {479, 448, 0x440004}, {368, 368, 1}, {371, 369, 1}, {372, 372, 1},
      {320, 320, 1}, {322, 321, 2}, {332, 332, 1}, {671, 640, 0x550}, {696, 672, 0x55}, {735, 704, 0x66}, {767, 736, 0x66}});
}

TEST(Descriptor, Version5) {
  expect_descriptor(120, 384, {
      {471, 468, 5}, {153, 151, 2}, {149, 144, 0x3f}, {455, 448, 0x5a},
      {456, 456, 1}, {457, 457, 1}, {625, 624, 1}, {475, 472, 15},
      {1279, 1248, 70000}, {1295, 1280, 5}, {1327, 1312, 6}, {1103, 1088, 32}, {1119, 1104, 4}, {1127, 1120, 2},
      {1136, 1128, 40}, {1141, 1137, 2}, {1162, 1152, 87}, {1168, 1163, 5}, {1174, 1169, 26}, {1180, 1175, 5}, {1215, 1200, 37},
      {1055, 1024, 0x456789a8}, {1076, 1056, 0x123}, {1919, 1888, 0x3456789a}, {1936, 1920, 0x12}, {1085, 1077, 4},
      {1375, 1344, 0x44000004}, {1407, 1395, 57}, {1856, 1856, 1}, {1859, 1859, 1},
      {1567, 1536, 0xcc00000c}, {1599, 1587, 25}, {1868, 1868, 1},
      {415, 384, 0x440004}, {336, 336, 1}, {339, 337, 1}, {340, 340, 1},
      {288, 288, 1}, {290, 289, 2}, {300, 300, 1}, {511, 480, 0x550}, {536, 512, 0x55}, {575, 544, 0x66}, {607, 576, 0x66}});
}
// clang-format on

TEST(Descriptor, TakesTheLargestLaunchOnEveryArchitecture) {
  for (const GpuLimits& limits : described_architectures()) {
    const LaunchSetup setup = accepted(sample(limits.sm), limits.sm);
    EXPECT_NO_THROW(encode_descriptor(setup, {GpuLimits::kGrid, {16, 1, 64}, setup.max_dynamic_shared}, {}));
  }
}

TEST(Descriptor, RefusesWhatDoesNotFit) {
  const LaunchSetup setup = accepted(sample(90), 90);
  EXPECT_THAT([&] { encode_descriptor(setup, {}, {.sass_version = 256}); },
              FailsWith("SASS version 0x100 does not fit"));
  EXPECT_THAT([&] { encode_descriptor(setup, {}, {.sass_version = -1}); }, FailsWith("SASS version"));
  EXPECT_THAT([&] { encode_descriptor(setup, {}, {.code = 1ULL << 57U}); }, FailsWith("does not fit the 57 bits"));
  EXPECT_THAT([&] { encode_descriptor(setup, {}, {.banks = {32}}); }, FailsWith("0x20 is not a multiple of 64"));
}

}  // namespace
}  // namespace sdfuse::core
