#pragma once

#include "passes/tuning.h"

namespace sdfuse::core::tuning {

// The heuristic numbers with which the CUDA schedule fills a card. As in tuning.h, none decides what is legal.

// CUDA: filling the card

/// With fewer threads, a large device has too few loads in flight.
inline constexpr double kFullWidth = 132 * 512;
/// Fusion leaves a multiprocessor two warps of such threads at least.
inline constexpr double kLongThreadsPerTeam = 64;
/// Two blocks for each multiprocessor of a large device.
inline constexpr std::int64_t kFewestBlocks = 264;
/// Rows that are too few are also cut if each has this many chunks,
inline constexpr double kFewestChunks = 2;
/// and all together so many values that they take longer than a second launch.
inline constexpr double kValuesPerLaunch = 1 << 19;
/// A hull may be this many times as long as the loops in it.
inline constexpr double kLoosestHull = 4;
/// What a large device's memory delivers during its latency: 32 kB for each multiprocessor.
inline constexpr double kBytesInFlight = 132 * 32768;
/// The threads that it keeps resident if each has 64 registers.
inline constexpr double kThreadsInFlight = 132 * 1024;
/// The loads that a thread makes ahead take a quarter of its registers at most.
inline constexpr std::int64_t kMostBytesLoadedAhead = 256;
/// Each iteration of a batch is a copy of the body.
inline constexpr std::int64_t kLongestBatch = 16;
/// In operations, for all such copies together. More would outgrow the instruction cache.
inline constexpr std::int64_t kLargestUnrolledBody = 1600;
/// In operations. A body up to this size is copied to save a test in each iteration.
inline constexpr std::int64_t kLargestRepeatedBody = 60;
/// The compiler makes batches of this length by itself, if a loop has no branch and no store.
inline constexpr std::int64_t kCompilersBatch = 4;
/// A shorter loop is over before its loads would pay.
inline constexpr std::int64_t kShortestSweep = 8;
/// The rows that one thread takes, to share their neighbours, coefficients and index arithmetic.
inline constexpr std::int64_t kRowsPerThread = 4;
/// In a tile, as many as give each thread one turn, up to this many.
inline constexpr std::int64_t kMostRowsPerThread = 6;
/// Rows are shared only while this many threads are left: four blocks for each multiprocessor.
inline constexpr double kAmpleThreads = 528 * 256;
/// Elements of four bytes in a sector. Rows start at a multiple of this.
inline constexpr std::int64_t kRowAlignment = 8;
/// A shorter row would lose more threads to that than it saves sectors.
inline constexpr std::int64_t kShortestAlignedRow = 128;
/// The threads that move the tiles of a sweep.
inline constexpr int kSweepThreads = 128;
/// The elements of such a tile: a warp of columns, and enough levels to fill all but a few sectors.
inline constexpr std::int64_t kSweepTile = 1024;
/// Its columns fill two sectors at least.
inline constexpr std::int64_t kFewestTileColumns = 8;
/// Fewer levels are components, such as x, y and z, whose sectors the first cache keeps between a thread's loads.
inline constexpr std::int64_t kFewestTileLevels = 5;
/// A map inside a thread's work up to this length is a sweep too: the lanes of a team would mostly reduce or idle.
inline constexpr std::int64_t kLongestSweptRow = 32;
/// So few columns cannot keep enough loads in flight in their own registers.
inline constexpr std::int64_t kFewColumns = 8192;
/// The rows that share one pass over a copy of the result.
inline constexpr std::int64_t kRowsPerPass = 4;

// CUDA: loops of the host

/// One block gets through a nest of so many points in the time that the host takes for a launch in a loop.
inline constexpr std::int64_t kMostPointsInOneBlock = 8192;
/// Where only a few launches are saved, the gain must be clear to be worth a second version.
inline constexpr std::int64_t kMostJoinedPoints = 2048;
/// The rows of a substitution that take two launches. The rest of the triangle waits for them.
inline constexpr std::int64_t kRowsOfTriangleBlock = 128;
/// A while loop that the device ends runs so many iterations between two waits. All but one may be launched in vain.
inline constexpr std::int64_t kIterationsPerWait = 8;
/// In launches. Beside an iteration that takes longer, a wait costs no more than the tests that would save it.
inline constexpr double kLongestUnwatchedIteration = 16;

// CUDA: what `explain` warns of, beside the figures in tuning.h

/// Operations for each byte, beyond which a kernel with a thread for each point needs over half of what a card issues.
inline constexpr double kMostOperationsPerByte = 6;
/// The same for threads with long loops, which have hardly any index arithmetic to add,
inline constexpr double kMostOperationsOfColumns = 8;
/// and for reductions, which have their shuffles to add.
inline constexpr double kMostOperationsOfReductions = 4;
/// The sectors of all of a kernel's accesses over the least, beyond which rows that start within a sector count.
inline constexpr double kMisaligned = 1.1;
/// The same for threads that end after a few loads. Stencils cannot align all their neighbours.
inline constexpr double kMisalignedNeighbours = 1.3;
/// A multiprocessor needs two warps, whatever the blocks.
inline constexpr double kFewestThreadsPerMultiprocessor = 64;

// CUDA: source

/// Such loops hold private arrays in registers.
inline constexpr std::int64_t kMostUnrolledOnDevice = 16;

/// In operations. A larger kernel takes too long to compile for two widths of indices.
inline constexpr std::int64_t kLargestKernelInTwoWidths = 6000;

}  // namespace sdfuse::core::tuning
