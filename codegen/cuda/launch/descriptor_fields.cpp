#include "codegen/cuda/launch/descriptor_fields.h"

namespace sdfuse::core {
namespace {

constexpr Placement at(int high, int low, int shift = 0) { return {{high, low}, shift}; }
constexpr Placement bit(int position) { return at(position, position); }
constexpr Placement each(int stride, Placement first) { return {first.bits, first.shift, stride}; }
constexpr Placement kNone;

// The positions are those of clcbc0qmd.h and clcdc0qmd.h in NVIDIA's open-gpu-doc. A lower and an upper half that lie
// side by side there are one field here.
// clang-format off
constexpr auto kFields = std::to_array<FieldInfo>({
  //                                                  Version 3.0                  4.0                          5.0
  {Field::MajorVersion,       "major version",       {at(583, 580),                at(583, 580),                at(471, 468)}},
  {Field::Type,               "type",                {kNone,                       at(25, 23),                  at(153, 151)}},
  {Field::GroupId,            "group id",            {at(133, 128),                at(21, 16),                  at(149, 144)}},
  {Field::GlobalCaching,      "global caching",      {bit(134),                    kNone,                       kNone}},
  {Field::SassVersion,        "SASS version",        {at(1663, 1656),              at(543, 536),                at(455, 448)}},
  {Field::CallLimit,          "call limit",          {bit(378),                    bit(568),                    bit(456)}},
  {Field::SamplerIndex,       "sampler index",       {bit(382),                    bit(569),                    bit(457)}},
  {Field::MembarType,         "membar type",         {at(369, 368),                at(1137, 1136),              at(625, 624)}},
  {Field::InvalidateCaches,   "cache invalidation",  {at(189, 186),                at(605, 602),                at(475, 472)}},
  {Field::GridX,              "grid x",              {at(415, 384),                at(1055, 1024),              at(1279, 1248)}},
  {Field::GridY,              "grid y",              {at(431, 416),                at(1071, 1056),              at(1295, 1280)}},
  {Field::GridZ,              "grid z",              {at(463, 448),                at(1103, 1088),              at(1327, 1312)}},
  {Field::BlockX,             "block x",             {at(607, 592),                at(1167, 1152),              at(1103, 1088)}},
  {Field::BlockY,             "block y",             {at(623, 608),                at(1183, 1168),              at(1119, 1104)}},
  {Field::BlockZ,             "block z",             {at(639, 624),                at(1199, 1184),              at(1127, 1120)}},
  {Field::Registers,          "register count",      {at(656, 648),                at(1208, 1200),              at(1136, 1128)}},
  {Field::Barriers,           "barrier count",       {at(767, 763),                at(1215, 1211),              at(1141, 1137)}},
  {Field::SharedBytes,        "shared size",         {at(561, 544),                at(601, 584),                at(1162, 1152, 7)}},
  {Field::SharedConfigMin,    "least shared split",  {at(567, 562),                at(613, 608),                at(1168, 1163)}},
  {Field::SharedConfigMax,    "most shared split",   {at(574, 569),                at(619, 614),                at(1174, 1169)}},
  {Field::SharedConfigTarget, "target shared split", {at(662, 657),                at(625, 620),                at(1180, 1175)}},
  {Field::LocalBytes,         "local size",          {at(1623, 1600),              at(567, 544),                at(1215, 1200, 4)}},
  {Field::CodeAddress,        "code address",        {at(1584, 1536),              at(1272, 1216),              at(1076, 1024, 4)}},
  {Field::PrefetchAddress,    "prefetch address",    {Placement{{287, 256}, 8, 0, {1640, 1632}},
                                                                                   at(1392, 1344, 8),           at(1936, 1888, 8)}},
  {Field::PrefetchSize,       "prefetch size",       {at(1649, 1641),              at(1401, 1393),              at(1085, 1077)}},
  {Field::BankAddress,        "bank address",        {each(64, at(1072, 1024)),    each(64, at(1586, 1536, 6)), each(64, at(1394, 1344, 6))}},
  {Field::BankSize,           "bank size",           {each(64, at(1087, 1075, 4)), each(64, at(1599, 1587, 4)), each(64, at(1407, 1395, 4))}},
  {Field::BankValid,          "bank validity",       {each(1, bit(640)),           each(4, bit(416)),           each(4, bit(1856))}},
  {Field::BankInvalidate,     "bank invalidation",   {each(64, bit(1074)),         each(4, bit(419)),           each(4, bit(1859))}},
  {Field::NextAddress,        "next descriptor",     {at(511, 480, 8),             at(479, 448, 8),             at(415, 384, 8)}},
  {Field::NextEnable,         "next enable",         {bit(512),                    bit(368),                    bit(336)}},
  {Field::NextAction,         "next action",         {at(515, 513),                at(371, 369),                at(339, 337)}},
  {Field::NextPrefetch,       "next prefetch",       {bit(516),                    bit(372),                    bit(340)}},
  {Field::ReleaseEnable,      "release enable",      {bit(823),                    bit(320),                    bit(288)}},
  {Field::ReleaseSize,        "release size",        {at(831, 830),                at(322, 321),                at(290, 289)}},
  {Field::ReleaseWide,        "release width",       {bit(829),                    bit(332),                    bit(300)}},
  {Field::ReleaseAddress,     "release address",     {at(807, 768),                at(696, 640),                at(536, 480)}},
  {Field::ReleasePayload,     "release payload",     {at(895, 832),                at(767, 704),                at(607, 544)}},
});
// clang-format on

}  // namespace

std::span<const FieldInfo> descriptor_fields() { return kFields; }

}  // namespace sdfuse::core
