#pragma once

#include <cstddef>

// What sdfuse takes. Past a limit it refuses, and names the limit. docs/limits.md states them for users.
namespace sdfuse::core {

/// The bytes of a program's file, after decompression.
inline constexpr std::size_t kMaxDocumentBytes = std::size_t{1} << 30;
/// The values of a JSON document, arrays and objects included. Each takes up to 200 bytes of memory once parsed.
inline constexpr std::size_t kMaxJsonValues = 16'000'000;
/// Arrays and objects within each other. Every format needs a few of them for each level of kMaxNesting.
inline constexpr int kMaxJsonNesting = 4096;

/// A program's nodes and declarations, together.
inline constexpr int kMaxNodes = 1'000'000;
/// Bodies within each other. This and kMaxExprDepth make every recursive walk fit the stack.
inline constexpr int kMaxNesting = 256;
/// Maps and fors within each other. The time to optimize a nest grows faster than the cube of its depth.
inline constexpr int kMaxLoopNesting = 64;
/// The operations on the longest path through an expression, its leaf included.
inline constexpr int kMaxExprDepth = 1000;
/// Expr::size, which shared parts can make exponential in the length of the input.
inline constexpr int kMaxExprSize = 1'000'000;
/// The sum of that over a program.
inline constexpr int kMaxOperations = 10'000'000;
/// The dimensions of an array, as in NumPy.
inline constexpr std::size_t kMaxRank = 64;

}  // namespace sdfuse::core
