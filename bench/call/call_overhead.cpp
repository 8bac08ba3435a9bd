// Times a tiny program through the C interface, beside a direct call of its generated entry.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

#include "sdfuse/c_api.h"

extern "C" int running_sum_run(double a, const double* x, double* y, int64_t n, void* workspace);

namespace {

constexpr int kCalls = 100'000;
constexpr int kRounds = 15;

void check(int status) {
  if (status == 0) return;
  std::fprintf(stderr, "%s\n", sdfuse_last_error());
  std::exit(1);
}

struct Contestant {
  const char* label;
  std::function<int(int)> call;
  std::vector<double> nanoseconds;

  void time() {
    const auto start = std::chrono::steady_clock::now();
    for (int number = 0; number < kCalls; ++number) check(call(number));
    nanoseconds.push_back(std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
                          kCalls);
  }
  double median() {
    std::ranges::sort(nanoseconds);
    return nanoseconds[kRounds / 2];
  }
};

}  // namespace

int main() {
  sdfuse_program* program = nullptr;
  sdfuse_executable* executable = nullptr;
  sdfuse_arguments* arguments = nullptr;
  check(sdfuse_program_load(PROGRAM_FILE, &program));
  check(sdfuse_compile(program, nullptr, &executable));
  check(sdfuse_arguments_create(&arguments));
  constexpr int64_t kLength = 4;
  std::array<std::array<double, kLength>, 2> arrays{};
  const auto bind_all = [&](int number) {
    for (const int side : {0, 1}) {
      const sdfuse_array array{arrays[(number + side) % 2].data(), &kLength, nullptr, 1, SDFUSE_F64, 0};
      check(sdfuse_arguments_bind(arguments, side == 0 ? "x" : "y", &array));
    }
    check(sdfuse_arguments_set_real(arguments, "a", number));
  };
  bind_all(0);

  std::array<Contestant, 3> contestants = {{
      {"the generated entry",
       [&](int) { return running_sum_run(1, arrays[0].data(), arrays[1].data(), kLength, nullptr); }},
      {"sdfuse_run", [&](int) { return sdfuse_run(executable, arguments); }},
      {"with all arguments bound anew",
       [&](int number) { return bind_all(number), sdfuse_run(executable, arguments); }},
  }};
  for (int round = 0; round < kRounds; ++round) std::ranges::for_each(contestants, &Contestant::time);
  for (Contestant& contestant : contestants) {
    std::printf("%-32s%8.0f ns, which adds %4.0f\n", contestant.label, contestant.median(),
                contestant.median() - contestants[0].median());
  }
  sdfuse_arguments_destroy(arguments);
  sdfuse_executable_destroy(executable);
  sdfuse_program_destroy(program);
}
