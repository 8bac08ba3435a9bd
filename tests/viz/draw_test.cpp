#include <gmock/gmock.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>
#include <set>

#include "io/file.h"
#include "runtime/process.h"
#include "sdfuse/viz.h"
#include "tests/io/scratch.h"
#include "tests/support/api_helpers.h"

namespace sdfuse {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kChain = R"(program chain; symbol N; in a: f64[N]; out b, c: f64[N]; tmp t: f64[N]
  map i in 0:N { t[i] = a[i] * a[i] }
  map i in 0:N { b[i] = t[i] + 1.0 }
  call flush(in b, in c)
  map i in 0:N { c[i] = 2.0 })";

Program chain() { return Program::parse(kChain, "chain.sfg"); }

/// Puts one folder in PATH for its lifetime.
class OnlyInPath {
 public:
  explicit OnlyInPath(const fs::path& folder) { setenv("PATH", folder.c_str(), 1); }
  OnlyInPath(const OnlyInPath&) = delete;
  OnlyInPath& operator=(const OnlyInPath&) = delete;
  ~OnlyInPath() { setenv("PATH", usual_.c_str(), 1); }

 private:
  std::string usual_ = std::getenv("PATH");
};

using Draw = core::WithFolder;

TEST_F(Draw, WithoutGraphvizOnlyDotWorks) {
  const OnlyInPath path(folder);
  save_picture(chain(), folder / "p.DOT");
  EXPECT_THAT(core::read_file(folder / "p.DOT"), HasSubstr("digraph"));
  for (const char* name : {"p.svg", "p.html"}) {
    core::replace_file(folder / name, "precious");
    EXPECT_THAT([&] { save_picture(chain(), folder / name); }, FailsWith("Install the package 'graphviz'"));
    EXPECT_EQ(core::read_file(folder / name), "precious");
  }
  EXPECT_THAT([&] { save_picture(chain(), folder / "p.png"); }, FailsWith("saved as .html, .svg, .dot or .json"));
}

TEST_F(Draw, AFailingGraphvizIsAnError) {
  const OnlyInPath path(folder);
  const auto draw_with = [&](const std::string& script) {
    core::replace_file(folder / "dot", "#!/bin/sh\n" + script);
    fs::permissions(folder / "dot", fs::perms::owner_all);
    draw(chain(), PictureFormat::Svg);
  };
  EXPECT_THAT([&] { draw_with("echo 'Error: no room' >&2; exit 3"); }, FailsWith("status 3. Error: no room"));
  EXPECT_THAT([&] { draw_with("echo nonsense"); }, FailsWith("Graphviz laid out 0 of"));
  EXPECT_THAT([&] { draw_with("echo graph 1 1 1; echo graph 1 1 1"); }, FailsWith("Graphviz"));
}

TEST_F(Draw, OptionsPickTheStage) {
  const auto dot = [](const PictureOptions& picture, const Options& options = {}) {
    return draw(chain(), PictureFormat::Dot, options, picture);
  };
  const auto has_transient = HasSubstr("class=\"transient\"");
  EXPECT_THAT(dot({}), AllOf(HasSubstr("After\\n3 kernels"), Not(has_transient), Not(HasSubstr("Before"))));
  EXPECT_THAT(dot({.stage = Stage::Input}), AllOf(HasSubstr("Input\\n4 kernels"), has_transient));
  EXPECT_EQ(dot({.compare = true}, {.optimize = false}), dot({.stage = Stage::Input}));
  EXPECT_THAT(dot({.rewrites = 0}), AllOf(HasSubstr("After 0 rewrites"), has_transient));
  EXPECT_THAT(dot({.stage = Stage::Scheduled}, {.target = Target::Cuda}),
              AllOf(HasSubstr("grid(x"), HasSubstr("block(x")));
  EXPECT_THAT(dot({.compare = true}), AllOf(HasSubstr("Before\\n4 kernels"), HasSubstr("After\\n3 kernels")));
  EXPECT_THAT([&] { dot({.rewrites = -1}); }, FailsWith("-1 rewrites"));
}

TEST_F(Draw, LargeGraphsAreFoldedUnlessAsked) {
  const Program program = Program::load("bench/graphs/microphysics.sdfgz");
  const auto has_tasklet = HasSubstr("class=\"tasklet\"");
  EXPECT_THAT(draw(program, PictureFormat::Dot, {}, {.stage = Stage::Input}), Not(has_tasklet));
  EXPECT_THAT(draw(program, PictureFormat::Dot, {}, {.stage = Stage::Input, .unfold = true}), has_tasklet);
}

class Page : public core::WithFolder {
 protected:
  void SetUp() override {
    WithFolder::SetUp();
    if (!core::find_program("dot")) GTEST_SKIP() << "Graphviz is not installed";
  }

  static Json scene_of(const Program& program, const Options& options = {}, const PictureOptions& picture = {}) {
    const std::string page = draw(program, PictureFormat::Html, options, picture);
    const std::size_t start = page.find('{', page.find("id=\"scene\""));
    return Json::parse(page.substr(start, page.find("</script>", start) - start));
  }

  /// What the page quotes for a graph that says it stems from line 2 of `file`.
  std::string quotation(const fs::path& file, const PictureOptions& picture = {}) const {
    Json graph = Json::parse(Program::parse("program p; out x: f64; x = 1.0").to_json());
    graph["body"]["nodes"][0]["source"] = {{"file", file}, {"line", 2}};
    const Program program = Program::parse(graph.dump(), folder / "graphs" / "p.json");
    EXPECT_THAT(draw(program, PictureFormat::Html, {}, picture), Not(HasSubstr("unrelated")));
    return scene_of(program, {}, picture)["lines"]["1"][2];
  }
};

TEST_F(Page, AKernelKnowsTheStatementsItCameFrom) {
  const Json scene = scene_of(chain());
  std::vector<std::set<int>> lines;
  for (const Json& kernel : scene["panes"][1]["kernels"]) {
    EXPECT_THAT(kernel["code"].get<std::string>(), HasSubstr(kernel["name"].get<std::string>()));
    lines.emplace_back();
    for (const Json& origin : kernel["origins"]) lines.back().insert(scene["lines"][origin.dump()][1].get<int>());
  }
  EXPECT_THAT(lines, ElementsAre(ElementsAre(2, 3), ElementsAre(5)));
}

TEST_F(Page, EveryKernelHasOneBox) {
  for (const std::string name : {"atax", "cg_step", "four_edges", "two_layer_mlp"}) {
    for (const Target target : {Target::Cpu, Target::Cuda}) {
      const Json scene = scene_of(Program::load("bench/graphs/" + name + ".sdfgz"), {.target = target});
      for (const Json& pane : scene["panes"]) {
        std::vector<int> boxes(pane["kernels"].size());
        for (const Json& sheet : pane["sheets"]) {
          for (const Json& box : sheet["boxes"]) {
            for (const int kernel : box.value("kernels", std::vector<int>())) ++boxes.at(kernel);
          }
        }
        EXPECT_THAT(boxes, testing::Each(1)) << name << ", " << pane["title"];
      }
    }
  }
}

TEST_F(Page, QuotesOnlyTheLinesConcernedOfSourceFiles) {
  fs::create_directories(folder / "graphs");
  fs::create_directories(folder / "elsewhere");
  for (const char* name : {"model.py", "key.pem", "elsewhere/moved.F90"}) {
    core::replace_file(folder / name, "unrelated\n  x = 1\r\nunrelated\n");
  }
  core::replace_file(folder / "short.py", "unrelated\n");
  fs::create_symlink(folder / "key.pem", folder / "link.py");
  ASSERT_EQ(mkfifo((folder / "pipe.py").c_str(), S_IRWXU), 0);

  EXPECT_EQ(quotation(folder / "model.py"), "x = 1");
  EXPECT_EQ(quotation("model.py"), "x = 1");
  EXPECT_EQ(quotation("/old/home/moved.F90", {.source_folders = {folder / "elsewhere"}}), "x = 1");
  EXPECT_EQ(quotation(folder / "model.py", {.quote_source = false}), "");
  for (const char* name : {"key.pem", "link.py", "pipe.py", "short.py", "absent.py"}) {
    EXPECT_EQ(quotation(folder / name), "") << name;
  }
}

TEST_F(Page, IsTheSameOnEveryRun) {
  const auto picture = [](PictureFormat format) {
    return draw(Program::load("bench/graphs/softmax.sdfgz"), format, {}, {.compare = true, .unfold = true});
  };
  for (const PictureFormat format : {PictureFormat::Dot, PictureFormat::Svg, PictureFormat::Html}) {
    EXPECT_TRUE(picture(format) == picture(format));
  }
}

}  // namespace
}  // namespace sdfuse
