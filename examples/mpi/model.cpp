// Runs model.sfg on a periodic domain that the ranks divide into strips, and writes the whole result to a file.
#include <mpi.h>
#include <sdfuse/sdfuse.h>

#include <cmath>
#include <fstream>
#include <iostream>
#include <vector>

namespace {

constexpr int kRows = 24;
constexpr int kLevels = 20;
constexpr int kColumns = 50;
constexpr int kRowSize = kLevels * kColumns;
constexpr int kSteps = 30;

struct Strip {
  int rank = 0;
  int ranks = 1;

  int rows() const { return kRows / ranks; }

  void exchange_halos(double* field) const {
    const int before = (rank + ranks - 1) % ranks;
    const int after = (rank + 1) % ranks;
    const auto pass = [&](int from_row, int to_rank, int to_row, int from_rank) {
      MPI_Sendrecv(field + from_row * kRowSize, kRowSize, MPI_DOUBLE, to_rank, 0, field + to_row * kRowSize, kRowSize,
                   MPI_DOUBLE, from_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    };
    pass(1, before, rows() + 1, after);
    pass(rows(), after, 0, before);
  }

  void gather(const double* part, int count, std::ofstream& file) const {
    std::vector<double> whole(rank == 0 ? count * ranks : 0);
    MPI_Gather(part, count, MPI_DOUBLE, whole.data(), count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (rank == 0) file.write(reinterpret_cast<const char*>(whole.data()), std::ssize(whole) * sizeof(double));
  }
};

void run(const Strip& strip, const char* program_file, const char* result_file) {
  if (kRows % strip.ranks != 0) throw std::invalid_argument("the ranks must divide the 24 rows evenly");
  // All ranks ask for the same code at once. One compiles it, and the others wait for the cache.
  const sdfuse::Executable model(sdfuse::Program::load(program_file), {.fp = sdfuse::FpMode::Exact});

  std::vector<double> moisture((strip.rows() + 2) * kRowSize);
  std::vector<double> rain(strip.rows() * kColumns);
  for (int i = 0; i < strip.rows() * kRowSize; ++i) {
    moisture[kRowSize + i] = 1 + std::sin(0.37 * (strip.rank * strip.rows() * kRowSize + i));
  }
  sdfuse::Arguments arguments;
  arguments.bind("moisture", {moisture.data(), sdfuse::Type::F64, {strip.rows() + 2, kLevels, kColumns}});
  arguments.bind("rain", {rain.data(), sdfuse::Type::F64, {strip.rows(), kColumns}});
  arguments.set("STEPS", kSteps);
  arguments.set_function("exchange", [&](const std::vector<sdfuse::ArrayView>& given) {
    strip.exchange_halos(static_cast<double*>(given[0].data));
  });
  model.run(arguments);

  std::ofstream file;
  if (strip.rank == 0) file.open(result_file, std::ios::binary);
  strip.gather(moisture.data() + kRowSize, strip.rows() * kRowSize, file);
  strip.gather(rain.data(), strip.rows() * kColumns, file);
  if (strip.rank != 0) return;
  if (!file.flush()) throw std::runtime_error(std::string("cannot write ") + result_file);
  if (!(rain[0] > 0)) throw std::runtime_error("no rain has fallen");
  std::cout << strip.ranks << " ranks: the first column got " << rain[0] << " of rain\n";
}

}  // namespace

int main(int count, char** words) {
  int threading = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED,
                  &threading);  // Calls come from the thread that runs the program.
  Strip strip;
  MPI_Comm_rank(MPI_COMM_WORLD, &strip.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &strip.ranks);
  try {
    if (count != 3) throw std::invalid_argument("usage: model PROGRAM RESULT");
    run(strip, words[1], words[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return MPI_Finalize();
}
