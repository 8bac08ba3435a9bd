#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/python/native/native.h"
#include "runtime/compiler.h"
#include "sdfuse/sdfuse.h"

namespace sdfuse::python {
namespace {

// Names and paths in a program need not be valid UTF-8.
nb::str decoded(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

template <typename Make>
nb::str text_without_gil(const Make& make) {
  std::string text;
  {
    const nb::gil_scoped_release released;
    text = make();
  }
  return decoded(text);
}

void bind_errors(nb::module_& module) {
  const nb::object type = nb::steal(PyErr_NewExceptionWithDoc(
      "sdfuse.Error", "Bad input, or a request that cannot be met.", PyExc_ValueError, nullptr));
  module.attr("Error") = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(python_type), decoded(error.what()).ptr());
        }
      },
      type.ptr());
}

void bind_options(nb::module_& module) {
  using Veto = std::function<bool(const std::string&, nb::str, const std::vector<int>&, double)>;
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def("set", set_option)
      .def("set_veto", [](Options& options, const Veto& veto) {
        options.veto = [veto](const Proposal& fusion) {
          const nb::gil_scoped_acquire held;
          return veto(fusion.rule, decoded(fusion.message), fusion.nodes, fusion.bytes);
        };
      });
}

void bind_programs(nb::module_& module) {
  using Paths = std::vector<std::filesystem::path>;
  nb::class_<Program>(module, "Program")
      .def_static(
          "load",
          [](const std::filesystem::path& file, int language) {
            return Program::load_as(file, static_cast<SourceLanguage>(language));
          },
          WithoutGil())
      .def_static(
          "load_fortran",
          [](const Paths& files, const std::string& entry, const Paths& folders, const std::vector<std::string>& macros,
             const std::vector<std::string>& flags) { return load_fortran({files, entry, folders, macros, flags}); },
          WithoutGil())
      .def_static("parse",
                  [](const nb::bytes& content, const std::string& name, int language) {
                    std::string bytes(content.c_str(), content.size());
                    const nb::gil_scoped_release released;
                    return Program::parse_as(std::move(bytes), name, static_cast<SourceLanguage>(language));
                  })
      .def("warnings",
           [](const Program& program) {
             nb::list texts;
             for (const std::string& warning : program.warnings()) texts.append(decoded(warning));
             return texts;
           })
      .def("save", &Program::save, WithoutGil())
      .def("to_text", [](const Program& program) { return decoded(program.to_text()); })
      .def("with_layout", [](const Program& program, const std::string& name,
                             int layout) { return program.with_layout(name, static_cast<Layout>(layout)); })
      .def("in_place", &Program::in_place)
      .def("describe", describe)
      .def("dataflow", [](const Program& program) { return to_json(dataflow(program)); })
      .def("effects", [](const Program& program, int node) { return to_json(effects(program, node)); })
      .def(
          "dependences",
          [](const Program& program, int first, int second) { return to_json(dependences(program, first, second)); },
          WithoutGil())
      .def(
          "why_not_fuse",
          [](const Program& program, int first, int second, const Options& options) {
            return to_json(why_not_fuse(program, first, second, options));
          },
          WithoutGil())
      .def("optimize", optimize, WithoutGil())
      .def("cache_key", cache_key, WithoutGil())
      .def(
          "explain", [](const Program& program, const Options& options) { return explain(program, options); },
          WithoutGil())
      .def(
          "emit",
          [](const Program& program, const Options& options, const std::filesystem::path& folder, bool with_fortran) {
            const Code code = emit(program, options);
            save(code, folder, with_fortran);
            return to_json(code);
          },
          WithoutGil())
      .def("draw",
           [](const Program& program) {
             return text_without_gil([&] { return draw(program, PictureFormat::Svg, {}, {.stage = Stage::Input}); });
           })
      .def(
          "save_picture",
          [](const Program& program, const std::filesystem::path& file, const Options& options) {
            save_picture(program, file, options);
          },
          WithoutGil());
  nb::class_<Report>(module, "Report")
      .def("to_json", [](const Report& report) { return to_json(report); })
      .def("to_text", [](const Report& report) { return decoded(to_text(report)); });
}

}  // namespace
}  // namespace sdfuse::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro decides how the module is passed.
NB_MODULE(_native, module) {
  namespace python = sdfuse::python;
  module.def("version", sdfuse::version);
  module.def("cache_folder", sdfuse::core::default_cache_folder);
  python::bind_errors(module);
  python::bind_options(module);
  python::bind_programs(module);
  python::bind_calls(module);
  python::bind_devices(module);
  python::bind_algorithms(module);
}
