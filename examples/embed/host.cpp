// Builds a program, asks about it, and runs it on the host's own arrays.
#include <sdfuse/sdfuse.h>

#include <iostream>
#include <vector>

int main() try {
  using sdfuse::Role;
  using sdfuse::Type;
  sdfuse::Builder builder("slope");
  builder.symbol("N");
  builder.argument(Role::In, "height", Type::F64, {"N"});
  builder.argument(Role::Out, "slope", Type::F64, {"N"});
  builder.transient("square", Type::F64, {"N"});
  builder.at(__FILE__, __LINE__);
  const int first = builder.map("i", "0", "N", [&] { builder.assign("square[i]", "height[i] * height[i]"); });
  builder.at(__FILE__, __LINE__);
  const int second = builder.map("i", "1", "N", [&] { builder.assign("slope[i]", "square[i] - square[i - 1]"); });
  const sdfuse::Program program = builder.finish();

  for (const sdfuse::Dependence& pair : dependences(program, first, second)) {
    std::cout << pair.first.text << ", then " << pair.second.text << ", for example " << pair.witness << '\n';
  }
  const sdfuse::Report report = explain(program);
  std::cout << to_text(report);

  std::vector<double> height = {1, 2, 3};
  std::vector<double> slope(3);
  sdfuse::Arguments arguments;
  arguments.bind("height", {height.data(), Type::F64, {3}});  // N follows from the shapes.
  arguments.bind("slope", {slope.data(), Type::F64, {3}});
  sdfuse::Executable(program, {.fp = sdfuse::FpMode::Exact}).run(arguments);
  return report.after.kernels == 1 && slope == std::vector<double>{0, 3, 5} ? 0 : 1;
} catch (const sdfuse::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
