#include "api/algorithms/scans.h"

#include "api/algorithms/formulas.h"
#include "graph/algebra.h"

namespace sdfuse::core::arrays {
namespace {

constexpr std::int64_t kCpuChunk = 4096;  // It stays in the first-level cache.
constexpr std::int64_t kThreads = 256;
constexpr std::int64_t kTermsPerThread = 15;  // Odd, so that the threads of a warp use different banks.
constexpr std::int64_t kThreadsPerGroup = 16;
constexpr std::int64_t kGroups = kThreads / kThreadsPerGroup;

Expr at(const ContainerPtr& array, const Expr& index) { return Expr::load(array, {index}); }

}  // namespace

void ScanWriter::scan(const ContainerPtr& out, const ContainerPtr& x, bool is_inclusive) {
  const Term term = [&](const Expr& i) { return at(x, i); };
  const ContainerPtr offsets = chunk_offsets(x->shape[0], term);
  for_each_chunk(x->shape[0], [&](const Chunk& chunk) {
    const Expr running = local("running", at(offsets, chunk.number));
    if (device_ == Device::Cuda) {
      return sweep(chunk, running, term, [&](const Expr& i, const Expr& before) {
        builder_.assign(at(out, i), is_inclusive ? before + term(i) : before);
      });
    }
    // In this form the CPU runs the loop in vector lanes.
    builder_.loop(names_.fresh("i"), chunk.begin, chunk.end, [&](const Expr& i) {
      builder_.assign(running, running + term(i));
      builder_.assign(at(out, i), is_inclusive ? running : running - term(i));
    });
  });
}

void ScanWriter::compact(const ContainerPtr& out, const ContainerPtr& x, const ContainerPtr& flags, const Expr& count) {
  const auto is_set = [&](const Expr& i) { return fold(Op::Ne, {at(flags, i), word(0)}); };
  const Term is_kept = [&](const Expr& i) { return converted(Type::U32, is_set(i)); };
  const Expr& room = out->shape[0];
  const ContainerPtr offsets = chunk_offsets(x->shape[0], is_kept, count);
  builder_.map(names_.fresh("i"), Expr::integer(0), room, [&](const Expr& i) {
    builder_.branch(at_least(i, converted(Type::I64, count)),
                    [&] { builder_.assign(at(out, i), converted(out->type, Expr::integer(0))); });
  });
  for_each_chunk(x->shape[0], [&](const Chunk& chunk) {
    if (device_ == Device::Cpu) return compact_through_buffer(chunk, at(offsets, chunk.number), is_kept, out, x);
    sweep(chunk, local("running", at(offsets, chunk.number)), is_kept, [&](const Expr& i, const Expr& before) {
      const Expr place = converted(Type::I64, before);
      builder_.branch(both(is_set(i), less(place, room)), [&] { builder_.assign(at(out, place), at(x, i)); });
    });
  });
}

// Every element is stored, and only a kept one moves the end on: a branch on the flags could not be predicted.
void ScanWriter::compact_through_buffer(const Chunk& chunk, const Expr& offset, const Term& is_kept,
                                        const ContainerPtr& out, const ContainerPtr& x) {
  const ContainerPtr kept = builder_.transient(names_.fresh("kept"), x->type, {Expr::integer(kCpuChunk)});
  const Expr end = local("kept_end", Expr::integer(0));
  builder_.loop(names_.fresh("i"), chunk.begin, chunk.end, [&](const Expr& i) {
    builder_.assign(at(kept, end), at(x, i));
    builder_.assign(end, end + converted(Type::I64, is_kept(i)));
  });
  const Expr first = local("first", converted(Type::I64, offset));
  builder_.map(names_.fresh("j"), Expr::integer(0), minimum(end, out->shape[0] - first),
               [&](const Expr& j) { builder_.assign(at(out, first + j), at(kept, j)); });
}

ContainerPtr ScanWriter::chunk_offsets(const Expr& length, const Term& term, const Expr& sum) {
  const Expr chunks = ceil_div(length, chunk_length());
  ContainerPtr offsets = builder_.transient(names_.fresh("chunk_offsets"), Type::U32, {chunks});
  for_each_chunk(length, [&](const Chunk& chunk) {
    const Expr total = local("total", word(0));
    map(Mapping::Level::Block, "i", chunk.begin, chunk.end,
        [&](const Expr& i) { builder_.update(total, Op::Add, term(i)); });
    builder_.assign(at(offsets, chunk.number), total);
  });

  // One worker suffices: there are thousands of times fewer totals than terms.
  const auto scan_totals = [&](const Expr& /*worker*/) {
    const Expr running = local("running", word(0));
    builder_.loop(names_.fresh("round"), Expr::integer(0), ceil_div(chunks, chunk_length()), [&](const Expr& round) {
      sweep(
          chunk_at(round, chunks), running, [&](const Expr& i) { return at(offsets, i); },
          [&](const Expr& i, const Expr& before) { builder_.assign(at(offsets, i), before); });
    });
    if (sum) builder_.assign(sum, running);
  };
  map(Mapping::Level::Grid, "worker", Expr::integer(0), Expr::integer(1), scan_totals);
  return offsets;
}

void ScanWriter::for_each_chunk(const Expr& length, const std::function<void(const Chunk&)>& body) {
  map(Mapping::Level::Grid, "chunk", Expr::integer(0), ceil_div(length, chunk_length()),
      [&](const Expr& number) { body(chunk_at(number, length)); });
}

ScanWriter::Chunk ScanWriter::chunk_at(const Expr& number, const Expr& length) const {
  const Expr begin = number * chunk_length();
  return {number, begin, minimum(begin + chunk_length(), length)};
}

std::int64_t ScanWriter::chunk_length() const {
  return device_ == Device::Cuda ? kThreads * kTermsPerThread : kCpuChunk;
}

void ScanWriter::sweep(const Chunk& chunk, const Expr& running, const Term& term, const Consumer& consume) {
  if (device_ == Device::Cuda) return sweep_by_block(chunk, running, term, consume);
  sweep_in_order(chunk, running, term, consume);
}

void ScanWriter::sweep_in_order(const Chunk& chunk, const Expr& running, const Term& term, const Consumer& consume) {
  builder_.loop(names_.fresh("i"), chunk.begin, chunk.end, [&](const Expr& i) {
    const Expr next = local("next", running + term(i));
    consume(i, running);
    builder_.assign(running, next);
  });
}

// Neighbouring threads load and store neighbouring elements. In between, the chunk is scanned in shared memory: by
// threads, then by groups of threads, then as a whole.
void ScanWriter::sweep_by_block(const Chunk& chunk, const Expr& running, const Term& term, const Consumer& consume) {
  const ContainerPtr tile = builder_.transient(names_.fresh("tile"), Type::U32, {Expr::integer(chunk_length())});
  map(Mapping::Level::Block, "j", Expr::integer(0), Expr::integer(chunk_length()), [&](const Expr& j) {
    builder_.assign(at(tile, j), select(less(chunk.begin + j, chunk.end), term(chunk.begin + j), word(0)));
  });
  const ContainerPtr threads = scan_runs(tile, kThreads, kTermsPerThread);
  const ContainerPtr groups = scan_runs(threads, kGroups, kThreadsPerGroup);
  const ContainerPtr whole = scan_runs(groups, 1, kGroups);
  map(Mapping::Level::Block, "j", Expr::integer(0), chunk.end - chunk.begin, [&](const Expr& j) {
    consume(chunk.begin + j, running + at(groups, floor_div(j, kTermsPerThread * kThreadsPerGroup)) +
                                 at(threads, floor_div(j, kTermsPerThread)) + at(tile, j));
  });
  builder_.assign(running, running + at(whole, Expr::integer(0)));
}

ContainerPtr ScanWriter::scan_runs(const ContainerPtr& values, std::int64_t runs, std::int64_t length) {
  ContainerPtr totals = builder_.transient(names_.fresh("run_totals"), Type::U32, {Expr::integer(runs)});
  map(Mapping::Level::Block, "run", Expr::integer(0), Expr::integer(runs), [&](const Expr& run) {
    const Expr total = local("total", word(0));
    sweep_in_order(
        {run, run * length, run * length + length}, total, [&](const Expr& i) { return at(values, i); },
        [&](const Expr& i, const Expr& before) { builder_.assign(at(values, i), before); });
    builder_.assign(at(totals, run), total);
  });
  return totals;
}

void ScanWriter::map(Mapping::Level level, const std::string& index, const Expr& begin, const Expr& end,
                     const Builder::FillLoop& body) {
  const Mapping on_cuda{.level = level, .width = level == Mapping::Level::Block ? int{kThreads} : 0};
  builder_.add_loop({.index = names_.fresh(index),
                     .begin = begin,
                     .end = end,
                     .mapping = device_ == Device::Cuda ? on_cuda : Mapping{}},
                    body);
}

Expr ScanWriter::local(const std::string& name, const Expr& value) {
  Expr scalar = Expr::load(builder_.transient(names_.fresh(name), value.type()));
  builder_.assign(scalar, value);
  return scalar;
}

}  // namespace sdfuse::core::arrays
