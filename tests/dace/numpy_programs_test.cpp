#include <filesystem>
#include <nlohmann/json.hpp>

#include "io/file.h"
#include "io/load.h"
#include "passes/schedule/schedule.h"
#include "runtime/executable.h"
#include "tests/support/support.h"

// The graphs that DaCe saved from tests/dace/numpy_programs, against what NumPy computed from the same source.
namespace sdfuse::core {
namespace {

constexpr const char* kFolder = "tests/dace/numpy_programs/saved/";

/// Such as `cholesky.dace1`.
std::vector<std::string> saved_graphs() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(kFolder)) {
    if (entry.path().extension() == ".sdfgz") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

std::string test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace_if(name, [](char letter) { return letter == '.' || letter == '-'; }, '_');
  return name;
}

class NumPyProgram : public testing::TestWithParam<std::string> {
 protected:
  NumPyProgram() {
    const std::string file = kFolder + GetParam().substr(0, GetParam().find('.')) + ".json.gz";
    numpy_ = nlohmann::json::parse(read_document(file));
  }

  const Program& program() const { return program_; }

  Arguments inputs() const {
    Arguments given{.sizes = numpy_["sizes"].get<Sizes>()};
    for (const ContainerPtr& argument : program_.arguments) {
      if (!numpy_["inputs"].contains(argument->name)) continue;
      given.arrays[argument->name] = Array::of(argument->type, shape_at(*argument, given.sizes),
                                               numpy_["inputs"][argument->name].get<std::vector<double>>());
    }
    return complete_arguments(program_, std::move(given));
  }

  void expect_numpys(const Arguments& results) const {
    const bool has_single = std::ranges::count(program_.arguments, Type::F32, &Container::type) > 0;
    const double tolerance = has_single ? 2e-5 : 1e-10;
    for (const auto& [name, values] : numpy_["outputs"].items()) {
      const auto expected = values.get<std::vector<double>>();
      const std::vector<double> actual = results.arrays.at(name).to_doubles();
      ASSERT_EQ(actual.size(), expected.size()) << name;
      for (std::size_t i = 0; i < actual.size(); ++i) {
        ASSERT_NEAR(actual[i], expected[i], tolerance * (1 + std::abs(expected[i]))) << name << ", element " << i;
      }
    }
  }

 private:
  Program program_ = load_program(kFolder + GetParam() + ".sdfgz");
  nlohmann::json numpy_;
};

TEST_P(NumPyProgram, AsImported) { expect_numpys(interpreted(program(), inputs(), {.shuffle_seed = 1})); }

TEST_P(NumPyProgram, OptimizedAndScheduled) {
  for (const Device device : {Device::Cpu, Device::Cuda}) {
    const Options options{.device = device};
    expect_numpys(
        interpreted(schedule(optimize(program(), options).program, options).program, inputs(), {.shuffle_seed = 1}));
  }
}

INSTANTIATE_TEST_SUITE_P(Dace, NumPyProgram, testing::ValuesIn(saved_graphs()), test_name);

class CompiledNumPyProgram : public NumPyProgram {};

TEST_P(CompiledNumPyProgram, OnTheCpuAndEmulatedCuda) {
  for (const Backend backend : {Backend::Cpu, Backend::CudaEmu}) {
    const Options options{.device = backend == Backend::Cpu ? Device::Cpu : Device::Cuda};
    Arguments arguments = inputs();
    make_executable(schedule(optimize(program(), options).program, options).program, options, backend)->run(arguments);
    expect_numpys(arguments);
  }
}

INSTANTIATE_TEST_SUITE_P(Dace, CompiledNumPyProgram,
                         testing::Values("cluster.dace1", "contour_sum.dace1", "integer_ufuncs.dace2",
                                         "mandelbrot.dace2", "self_energy.dace1", "tensor_products.dace1"),
                         test_name);

}  // namespace
}  // namespace sdfuse::core
