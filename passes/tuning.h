#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace sdfuse::core::tuning {

// Every heuristic number of the rules and the schedules, with its reason. None decides what is legal. A target's own
// figures are in analysis/target.h.

// The fixpoint

/// Each round of gathering may let a value be forwarded, but soon none does.
inline constexpr int kMostReorderings = 3;
/// With the next, far more than any program has needed.
inline constexpr std::int64_t kSpareRounds = 1000;
/// Each round removes a loop, an array or a statement, so few are needed for each node.
inline constexpr std::int64_t kRoundsPerNode = 4;

// Normalization

/// The later users of an array that may together overwrite it. The solver's time grows with them.
inline constexpr std::size_t kMostLaterUsers = 4;
/// Longer statements are no longer easy to read.
inline constexpr int kLargestMergedExpression = 60;
/// Index arithmetic up to this size is copied into its users, where analyses see it.
inline constexpr int kLargestCopiedExpression = 24;
/// Each load is compared with this many pending stores, which keeps the walk linear.
inline constexpr std::size_t kMostStoresPerArray = 32;
/// Enough for species and for the neighbours in a mesh.
inline constexpr std::int64_t kMostUnrolledTrips = 8;
/// Bounds the growth of the code.
inline constexpr std::int64_t kMostUnrolledNodes = 2000;
/// Inside maps with more iterations than this, a short loop is not the program's parallelism.
inline constexpr double kWideMap = 64;

/// An array of flags up to this size may have a stand-in without adding to the workspace in any way that counts.
inline constexpr std::int64_t kLargestFlagBytes = 16 << 10;
/// Later users of scratch are summarized together only within this many nodes, which keeps the rule linear.
inline constexpr std::size_t kFarthestScratchUser = 64;
/// In operations. Two versions of a larger loop take too long to compile, so its condition is named instead.
inline constexpr std::int64_t kLargestVersionedLoop = 2000;
/// A product with no longer side than this takes no longer as loops than in BLAS, and many can run at once.
inline constexpr std::int64_t kLongestSideOfLoopedProduct = 32;
/// In operations. A shorter chain runs faster along its row, in registers.
inline constexpr double kLeastFrontWork = 6;
/// In columns for each row. A flatter front would leave most of its rows idle.
inline constexpr std::int64_t kSteepestSkew = 4;
/// The switches, steps and ranges that are tried for one loop. Each takes a whole proof.
inline constexpr std::size_t kMostGuesses = 8;

// Fusion by domain

/// Such a shift is better dropped than paid for with guards. A dependence that needs it brings it back.
inline constexpr std::int64_t kLargestIgnoredShift = 16;
/// The first few accesses to an array tell how two nests line up.
inline constexpr std::size_t kMostAlignedAccesses = 8;
/// A user of an array is paired with its last writer and this many before it. Later rounds reach further.
inline constexpr std::size_t kNearbyUsers = 3;
/// An input of a few elements is no reason to merge.
inline constexpr double kNegligibleSharedBytes = 16;
/// A sample, which keeps the price of a long chain linear.
inline constexpr std::size_t kMostListedUpdates = 32;
/// A hull of more unrelated bounds mostly runs guards.
inline constexpr std::size_t kMostHullBounds = 8;
/// A constant loop up to this length is no parallelism worth keeping: it fills one warp at most.
inline constexpr std::int64_t kLongestShortLoop = 32;
/// This many arrays of a group tell enough about it, and keep each attempt cheap.
inline constexpr std::size_t kSampledStorages = 32;
/// A chunk of a parallel reduction is worth its partial result from this many iterations on.
inline constexpr double kShortestChunk = 16;
/// A row or column of this size no longer stays in the first cache beside its neighbours.
inline constexpr double kLongWalkBytes = 16384;
/// What a nest loses by being turned inside out, as a share of its traffic. Its initial values do not repay that.
inline constexpr double kInvertedShare = 1.0 / 16;
/// Per byte walked against the lanes: more than a shared input saves, less than a shared transient.
inline constexpr double kColumnWalkPrice = 1.5;
/// Nests whose traffic is within this factor take about as long.
inline constexpr double kLikeSize = 4;
/// An inverted nest has only its outer loops for all parallelism, so it needs this many times the usual.
inline constexpr double kAmpleWidths = 32;
/// In bytes. The statements beside a map are repeated by each of its iterations.
inline constexpr double kMostCopiedWork = 200;

// Recomputation and tiles

/// In nodes. Slicing takes time in proportion to the whole producer, for each of its arrays.
inline constexpr int kLargestProducer = 1000;
/// With the next two, bounds the growth of the code and the time spent on a trial.
inline constexpr std::size_t kMostProducers = 8;
/// Each gets a copy of the producers.
inline constexpr std::size_t kMostReaders = 16;
/// In all copies together.
inline constexpr double kMostCopiedOperations = 1200;
/// The share of the saved traffic that added arithmetic may cost and still be a clear gain.
inline constexpr double kClearShare = 0.75;
/// Per byte that is gathered again. Neighbours in a mesh mostly hit the cache.
inline constexpr double kGatherPrice = 0.25;
/// A smaller array falls apart into scalars instead, once the loops over it are unrolled.
inline constexpr std::int64_t kLargestTable = 64;
/// A wider one would be most of the tile.
inline constexpr std::int64_t kWidestHalo = 64;
/// Along a third axis with a halo. More would outgrow the cache.
inline constexpr std::int64_t kDepthOfOuterTiles = 4;
/// A tile of one row has room to be this many times as long.
inline constexpr int kLongerRowTiles = 4;

// Storage

/// The most elements of a window that become scalars. Each costs a register and a move per iteration.
inline constexpr std::int64_t kDeepestCarry = 8;
/// A transient changes its layout only for a dimension that has this many times the case of its own.
inline constexpr double kClearMajority = 2;
/// A deeper window is about as large as a whole column.
inline constexpr std::int64_t kDeepestRing = 256;
/// A ring this deep is within the memory budget even if the array has one level.
inline constexpr std::int64_t kAlwaysAffordedRing = 4;
/// Optimized code takes at most this many times the workspace of -O0, beside a fixed amount for each thread.
inline constexpr std::int64_t kWorkspaceGrowth = 4;
/// The partial results that any program may have, whatever its own transients.
inline constexpr std::int64_t kFreePartialElements = 1 << 22;

// Loops

/// The last partial results of a fold by halves are one expression, since fewer fill no vector.
inline constexpr std::int64_t kFoldedAtOnce = 8;

// CPU: threads

/// In operations: some microseconds of vector code, which pay for waking threads.
inline constexpr std::int64_t kLeastParallelWork = 200'000;
/// Beside a kernel on threads, one with this part of that work takes them too, so that the data stay in their caches.
inline constexpr std::int64_t kNeighbourShareOfWork = 8;
/// Iterations that threads can share evenly.
inline constexpr std::int64_t kAmpleWidth = 64;
/// Fewer leave threads idle.
inline constexpr std::int64_t kLeastWidth = 8;
/// With this many chunks, partial results cost less than giving up the best loop order.
inline constexpr std::int64_t kCheapChunks = 16;
/// Of a vector loop that threads share. Longer strips would balance worse and gain nothing.
inline constexpr std::int64_t kLongestStrip = 4096;
/// Shorter ones spend their time starting and ending.
inline constexpr std::int64_t kShortestStrip = 256;
/// Enough for any number of cores. The number must not depend on them, since the result would.
inline constexpr std::int64_t kMostChunks = 512;
/// What -O0 gets too, however large the partial results are.
inline constexpr std::int64_t kChunksOfAnyMap = 64;
/// The price of starting a chunk, in elements of partial results.
inline constexpr std::int64_t kChunkOverhead = 1024;
/// The operations per element of partial results that pay for one of the first two pairs of chunks.
inline constexpr std::int64_t kWorkPerEarlyPair = 32;
/// And for a later pair, which only helps on more cores.
inline constexpr std::int64_t kWorkPerPair = 512;

// CPU: loop order and vectors

/// A scattered store also fetches its line.
inline constexpr double kWriteWeight = 1.5;
/// A loop of fewer iterations fills no vector, however contiguous.
inline constexpr std::int64_t kShortestInnermost = 4;
/// With the next, a tile of a transposed access that fits the second cache.
inline constexpr std::int64_t kTransposedRows = 64;
/// Along the vector loop.
inline constexpr std::int64_t kTransposedColumns = 256;
/// Iterations that share a pass over a row. More are too many streams.
inline constexpr std::int64_t kJammedRows = 4;
/// With fewer, the iterations left over weigh too much.
inline constexpr std::int64_t kLeastJammedTrips = 4 * kJammedRows;
/// In operations. A larger one is not bound by the row's traffic, and its copies would spill.
inline constexpr std::int64_t kLargestJammedBody = 80;
/// A test that changes its outcome further from both ends marks no boundary.
inline constexpr std::int64_t kWidestBoundary = 16;
/// In operations. A second copy of a larger body would cost too much compile time.
inline constexpr std::int64_t kLargestSplitBody = 1500;
/// Operations in one loop over lanes. Longer loops spill registers and take the compiler's vectorizer long.
inline constexpr std::int64_t kLongestRun = 160;
/// A map without inner loops is cut into such runs from this size on.
inline constexpr std::int64_t kLongestLeaf = 2000;
/// More only take up cache.
inline constexpr std::int64_t kMostLanes = 1024;
/// Fewer do not repay the start of each loop over them.
inline constexpr std::int64_t kLeastLanes = 64;
/// Where the lanes lie far apart in memory, each is a stream of its own.
inline constexpr std::int64_t kStridedLanes = 16;
/// The memory budget allows four copies of any private array.
inline constexpr std::int64_t kFewestAffordedLanes = 4;
/// An inner map of fewer iterations fills no vector.
inline constexpr std::int64_t kShortestVectorLoop = 8;
/// Operations that pay for passing values between two loops in memory.
inline constexpr std::int64_t kLeastWorkApart = 6;
/// The say of a loop that neither way vectorizes: it decides only if it is all there is.
inline constexpr double kDivergentShare = 0.25;
/// Enough to hide the latency of an addition.
inline constexpr std::int64_t kVectorsInFlight = 4;
/// In vectors. More would spill.
inline constexpr std::int64_t kMostAccumulators = 8;
/// Fewer do not pay for folding the accumulators.
inline constexpr std::int64_t kLeastRounds = 4;

// CPU: masks

/// In additions. Less work takes less time under an empty mask than a test that is mispredicted now and then.
inline constexpr std::int64_t kLeastSkippedCost = 24;
/// In additions. With less, a loop mostly moves single elements in and out of vectors.
inline constexpr std::int64_t kWorkPerGather = 8;

// CPU: waves

/// The rows of all stages must stay in cache together.
inline constexpr std::size_t kMostStages = 8;
/// Each later stage is compared with every node that it overtakes.
inline constexpr std::size_t kMostDeferred = 8;
/// In blocks. Beyond it, the seams would be much of the work.
inline constexpr std::int64_t kLongestReach = 8;
/// A longer distance is no stencil's, and sums of such might overflow.
inline constexpr std::int64_t kFarthestRows = 1 << 20;
/// Makes a block 512 elements for a cache of 32 MB, which is long enough for a vector loop.
inline constexpr double kCacheBytesPerBlockElement = 65536;
/// Keeps the second pass a small share of the work.
inline constexpr std::int64_t kLeastSeamsPerChunk = 8;
/// Fewer leave threads idle.
inline constexpr std::int64_t kLeastWaveChunks = 4;
/// Each adds a seam, so there are more only if they are long.
inline constexpr std::int64_t kEnoughChunks = 16;
/// That is, this many times the shortest.
inline constexpr std::int64_t kLongChunk = 4;
/// Enough for any number of cores.
inline constexpr std::int64_t kMostWaveChunks = 256;
/// Data smaller than this part of the last cache stay in it without a wave.
inline constexpr std::int64_t kSmallestShareOfCache = 4;
/// Rows that wrap around from further away are no boundary's.
inline constexpr std::int64_t kMostBlocksAtEnds = 4;

// CPU: contractions

/// The rows that share a block of an operand. With more, the results would leave the cache instead.
inline constexpr std::int64_t kRowsOfBand = 32;
/// Along the operand's unit stride: long enough for a vector loop.
inline constexpr std::int64_t kLongSideOfBlock = 256;
/// Across it. Together they take a quarter of a core's cache.
inline constexpr std::int64_t kShortSideOfBlock = 64;

/// The rows whose sums share each vector of the operand. Enough to hide the latency of an addition; more would spill.
inline constexpr std::int64_t kRowsInRegisters = 4;
/// With fewer terms, loading and storing the sums is most of the work.
inline constexpr std::int64_t kLeastTermsInRegisters = 3;

// CPU: tiles in time

/// A tile takes this part of the last cache, which other work shares, and which it slides through.
inline constexpr std::int64_t kTimeTilesInCache = 8;
/// With fewer, most of a tile's rows are new at each step.
inline constexpr std::int64_t kLeastTimeTileRows = 16;
/// Leaves memory a small share of the time. More would mostly add empty tiles at the ends.
inline constexpr std::int64_t kStepsPerTimeTile = 32;

// CPU: memory

/// What a thread's slices may take, however small the program's own transients are.
inline constexpr std::int64_t kFreeSliceBytes = 2 << 20;
/// What all threads together may take beyond that.
inline constexpr std::int64_t kSpareSliceBytes = 1 << 20;
/// Iterations per batch of an inner loop whose length is data.
inline constexpr std::int64_t kUnknownBatch = 1024;
/// Of a thread's 64 kB of stack, the rest is for scalars, spills and the buffers of streamed stores.
inline constexpr std::int64_t kKernelStackBytes = 40 << 10;
/// The calling thread also holds the entry's arrays.
inline constexpr std::int64_t kStackBytesInAll = 48 << 10;
/// For reports. Generated code asks how many there are.
inline constexpr int kNominalThreads = 64;
/// Many requests at once would fill the core's miss buffers, and stall the arithmetic that is to hide them.
inline constexpr std::int64_t kPrefetchedPartBytes = 256;
/// Several whole lines, so that few stores are partial.
inline constexpr std::int64_t kStreamedPartBytes = 512;
/// About what memory delivers during its latency.
inline constexpr std::int64_t kLookAheadBytes = 2048;
/// More would be evicted from the second cache before its use.
inline constexpr std::int64_t kMostBytesAhead = 256 << 10;
/// A shorter row does not repay its prefetches.
inline constexpr std::int64_t kShortestRowBytes = 256;
/// A shorter row is mostly its unaligned ends.
inline constexpr std::int64_t kShortestStreamBytes = 512;
/// Rows further ahead lie beyond the end too often.
inline constexpr std::int64_t kFarthestRow = 8;
/// Accesses this close share a cache line or the next.
inline constexpr std::int64_t kLineElements = 16;
/// An array of this part of the last cache or less stays in it.
inline constexpr std::int64_t kSmallArraysInCache = 64;
/// Loops whose trips are within this factor can prefetch for each other.
inline constexpr std::int64_t kLikeLength = 2;
/// Bounds the code in one loop.
inline constexpr std::size_t kMostPrefetches = 48;
/// Each has a buffer on the stack.
inline constexpr std::size_t kMostStreams = 8;

// CUDA: what `explain` warns of

/// An H100's, which stands for a large card.
inline constexpr std::int64_t kMultiprocessors = 132;
/// Threads with a long loop keep a multiprocessor busy with one block. Teams, which wait for each other, need two,
inline constexpr std::int64_t kTeamsPerMultiprocessor = 2;
/// and threads that end after a few loads need four.
inline constexpr std::int64_t kShortBlocksPerMultiprocessor = 4;
/// From so many iterations on, a thread's loop is a long one.
inline constexpr double kLongThreadTrips = 16;
/// A kernel with a smaller share of both the bytes and the likely time is not worth a warning.
inline constexpr double kNotableShare = 0.1;
/// One thread takes several launches' time for so many statements.
inline constexpr double kLongLoneWork = 2048;
/// Fewer short launches are over in well under a millisecond.
inline constexpr double kManyLaunches = 100;
/// The sectors of an access over the least. Rows that are merely misaligned stay below this.
inline constexpr double kUncoalesced = 1.5;
/// Accesses that add less than this share to a kernel's sectors are not worth a warning.
inline constexpr double kNotableWaste = 0.05;
/// The host's loops are followed exactly for so many steps, which takes milliseconds, and are sampled beyond.
inline constexpr std::int64_t kMostHostSteps = 1 << 18;

// CUDA: host and launches

/// One thread runs this many statements in less time than a launch takes.
inline constexpr std::int64_t kMostSerialTasklets = 64;
/// Launching this many kernels in vain costs about one wait for the device.
inline constexpr std::size_t kMostPredicatedNests = 4;
/// Leaves most of a kernel's parameter space to pointers and sizes.
inline constexpr std::int64_t kMostHostArrayBytes = 2048;
/// An array up to this size fits into registers, or into a kernel's parameters.
inline constexpr std::int64_t kSmallBytes = 256;
/// Every thread may repeat this many statements, to save the launch that would run them.
inline constexpr std::int64_t kMostRepeatedTasklets = 128;
/// The launches that a kernel may move back over. It keeps packing linear.
inline constexpr std::size_t kPackingWindow = 8;
/// What every toolkit and driver accepts, and what launches fastest.
inline constexpr std::int64_t kMostPackParameterBytes = 4096;

// CUDA: blocks and teams

/// Every thread repeats those that stood between two maps.
inline constexpr std::size_t kMostSunkStatements = 8;
/// Elements this close share a sector of 32 bytes.
inline constexpr std::int64_t kSameSector = 4;
/// A scattered store costs a load as well, and no cache hides it.
inline constexpr double kStoreWeight = 3;
/// A gather along the fastest dimension tends to hit sectors that are near.
inline constexpr double kIrregularContiguity = 1.0 / 16;
/// Reaches full occupancy on every architecture, and lets all kernels share packs.
inline constexpr int kDefaultThreads = 256;
/// Small blocks spread evenly over the multiprocessors. In these three, the first is preferred.
inline constexpr std::array kBlocksOfLongThreads = {128, 64};
/// Few long rows need many threads each.
inline constexpr std::array kBlocksOfFewTeams = {512, 256};
/// The larger is for teams whose shared memory limits the blocks.
inline constexpr std::array kBlocksOfManyTeams = {256, 512};
/// For block maps whose author gave no width: a warp along x, and 1024 threads at most.
inline constexpr std::array kUsualBlockShape = {32, 8, 4};
/// What a kernel needs for addresses and indices.
inline constexpr std::int64_t kBaseRegisters = 28;
/// A register has 4 bytes, and about half of the scalars are live at a time.
inline constexpr std::int64_t kBytesPerLiveRegister = 8;
/// The gain in occupancy for which a preferred size of block is given up.
inline constexpr double kWorthwhileGain = 1.2;
/// One warp along the row, so that the rest of the block shares neighbouring rows.
inline constexpr int kStencilWidth = 32;
/// For rows whose lengths are data, which tend to be short.
inline constexpr int kRaggedTeam = 8;
/// A row of up to this length would leave most of a block idle, so it gets a warp.
inline constexpr double kShortRow = 128;
/// So does one of this length, if there are many.
inline constexpr double kMediumRow = 2048;
/// That is, enough warps to fill a large device.
inline constexpr double kManyRows = 8192;
/// From this length on, a row keeps a large block busy.
inline constexpr double kLongRow = 8192;
/// So few blocks of the usual size would not fill a large device.
inline constexpr double kFewLongRows = 512;
/// A team that needs this many passes over a row loses little in the last, so rows are not flattened.
inline constexpr int kPassesOfLongRow = 4;
/// A shorter inner map would leave most of a warp idle.
inline constexpr std::int64_t kFewestSharedTrips = 16;
/// A kernel with fewer points than one block has threads shares its inner maps instead.
inline constexpr double kFewThreads = 256;
/// A team idles while one of its threads works alone, so that part must be this much smaller than the rest.
inline constexpr double kSharedToSerialWork = 8;
/// Fewer statements than this do not count as such a part.
inline constexpr double kLongSerialWork = 16;

// CUDA: reductions

/// How much parallel work a kind of worker needs.
struct Appetite {
  std::int64_t workers;  ///< So many fill a large device.
  double too_few;        ///< Fewer are worth a second kernel,
  double long_enough;    ///< if each has this many iterations.
  std::int64_t grain;    ///< The fewest iterations that are worth a chunk.
  std::int64_t copies;   ///< The most copies of a whole array.
};

/// A large device keeps 2^18 threads resident.
inline constexpr Appetite kThreadAppetite{1 << 18, 1 << 15, 256, 16, 1 << 15};
/// And about 1024 blocks.
inline constexpr Appetite kTeamAppetite{1024, 256, 16384, 2048, 256};
/// One block folds this many values in about the time of a second launch.
inline constexpr std::int64_t kOneBlockTasklets = 8192;
/// Up to this many values, one level of runs leaves few enough for one block.
inline constexpr std::int64_t kOneLevel = 1 << 20;
/// Clearing and combining a copy must be shared by several rows.
inline constexpr std::int64_t kRowsPerCopy = 16;
/// Half a gigabyte of doubles.
inline constexpr std::int64_t kMostCopiedElements = 1 << 26;
/// With less work for each element of the copies, atomics are cheaper.
inline constexpr double kWorkPerCopiedElement = 4;

// CUDA: memory

/// With spills, this stays within the 1 kB that a thread gets by default.
inline constexpr std::int64_t kMostThreadStackBytes = 768;
/// About what a large device keeps resident.
inline constexpr std::int64_t kResidentThreads = 1 << 18;
/// The same in blocks.
inline constexpr std::int64_t kResidentBlocks = 1024;
/// For all slices together, unless that leaves less than a block.
inline constexpr std::int64_t kMostSliceBytes = std::int64_t{1} << 30;
/// What all workers together may take beyond the memory budget.
inline constexpr std::int64_t kSpareDeviceBytes = 64 << 20;
/// With fewer, wide accesses leave too few threads.
inline constexpr std::int64_t kFewestWidePoints = 1024;
/// Each holds its lanes in registers.
inline constexpr std::size_t kMostWideArrays = 8;
/// Each is a copy of the body.
inline constexpr int kMostWideLanes = 8;
/// A longer body is not bound by its accesses.
inline constexpr int kMostWideOperations = 96;
/// One warp, so that both the read and the write of a transposed tile are coalesced.
inline constexpr std::int64_t kTileSide = 32;
/// Four tiles of doubles fit the shared memory that needs no opt-in.
inline constexpr std::size_t kMostTiles = 4;
/// Leaves room for several blocks on a multiprocessor.
inline constexpr std::int64_t kMostBinBytes = 32 * 1024;
/// Fills a large device. Each adds its bins to the result.
inline constexpr std::int64_t kHistogramBlocks = 1024;
/// Fewer would not repay clearing and adding the bins.
inline constexpr std::int64_t kSamplesPerBlock = 8192;

}  // namespace sdfuse::core::tuning
