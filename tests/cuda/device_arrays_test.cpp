#include "sdfuse/sdfuse.h"
#include "tests/cuda/cuda_support.h"

namespace sdfuse::core {
namespace {

TEST(DeviceArrays, RunOnTheCallersStreamAndWorkspace) {
  if (const auto why = why_no_gpu()) GTEST_SKIP() << *why;
  const sdfuse::Executable executable(
      sdfuse::Program::parse(R"(program reverse; symbol N; inout a: f64[N]; tmp t: f64[N]
    map i in 0:N { t[i] = a[i] }
    map i in 0:N { a[i] = t[N - 1 - i] })"),
      {.target = Target::Cuda});
  std::vector<double> values = {1, 2, 3};
  Gpu gpu({}, "sm_90", false);
  const Gpu::Resource array = gpu.allocate(sizeof(double) * values.size(), "a");
  gpu.upload(array.get(), std::as_bytes(std::span(values)));
  sdfuse::Arguments arguments;
  arguments.bind("a", {array.get(), sdfuse::Type::F64, {3}, {}, true});
  const Gpu::Resource workspace = gpu.allocate(executable.workspace_size(arguments), "the workspace");
  arguments.set_workspace(workspace.get(), executable.workspace_size(arguments));
  arguments.set_stream(gpu.stream());
  executable.run(arguments);
  gpu.download(std::as_writable_bytes(std::span(values)), array.get());
  EXPECT_THAT(values, testing::ElementsAre(3, 2, 1));
}

}  // namespace
}  // namespace sdfuse::core
