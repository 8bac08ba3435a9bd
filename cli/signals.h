#pragma once

namespace sdfuse::cli {

/// An interrupt prints a line and then ends the process as usual, and a limit on file sizes becomes a failed write.
/// Call it from the thread that does the work.
void handle_signals();

/// From now on a crash says what in the input can cause it. For the time in which compiled code runs.
void explain_crashes();

}  // namespace sdfuse::cli
