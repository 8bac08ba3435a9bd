#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "api/internals.h"
#include "graph/print.h"
#include "io/npy/npy.h"
#include "runtime/fortran/inputs.h"
#include "runtime/inputs.h"

namespace sdfuse {
namespace {

namespace fs = std::filesystem;

fs::path file_of(const fs::path& folder, const std::string& name) {
  if (name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    throw core::Error(fmt::format("the name {} cannot be a file's", core::quote_name(name)));
  }
  return folder / (name + ".npy");
}

// In any letter case of the extension: an `out` argument whose file was overlooked would silently start as zeros.
std::optional<fs::path> find_file(const fs::path& folder, const std::string& name) {
  if (name.find('/') != std::string::npos) return std::nullopt;
  for (const char* extension : {".npy", ".NPY", ".Npy", ".npY", ".nPy", ".nPY", ".NpY", ".NPy"}) {
    fs::path file = folder / (name + extension);
    std::error_code ignored;
    if (fs::symlink_status(file, ignored).type() != fs::file_type::not_found) return file;
  }
  return std::nullopt;
}

core::Array read_array(const fs::path& file, bool is_complex) {
  const core::NpyArray stored = core::read_npy(file);
  if (stored.is_complex != is_complex) {
    throw core::Error(file.string() + (is_complex ? ": the array is real, but the argument is complex"
                                                  : ": the array is complex, but the argument is real"));
  }
  core::Array array(stored.type, stored.shape);
  std::memcpy(array.data(), stored.bytes.data(), array.bytes().size());
  return array;
}

// Fortran's names have no case, and a member may be named with its record.
std::optional<fs::path> find_file(const fs::path& folder, const std::string& name,
                                  const core::fortran::Routine* routine) {
  std::optional<fs::path> file = find_file(folder, name);
  if (file || routine == nullptr) return file;
  std::vector<std::string> spellings = {name};
  for (const core::fortran::Shared& shared : routine->shared) {
    if (shared.name != name || shared.is_text()) continue;
    spellings.push_back(shared.designator(shared.path.front().name));
    spellings.push_back(spellings.back());
    std::ranges::replace(spellings.back(), '%', '_');
  }
  for (std::string& spelling : spellings) {
    if (!file) file = find_file(folder, spelling);
    std::ranges::transform(spelling, spelling.begin(), [](unsigned char letter) { return std::toupper(letter); });
    if (!file) file = find_file(folder, spelling);
  }
  return file;
}

core::Arguments read_folder(const core::Program& program, const fs::path& folder,
                            const core::fortran::Routine* routine) {
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) throw core::Error("there is no such folder");
  core::Arguments given;
  for (const core::ContainerPtr& argument : program.arguments) {
    if (const auto file = find_file(folder, argument->name, routine)) {
      given.arrays[argument->name] = read_array(*file, argument->is_complex);
    }
  }
  for (const std::string& symbol : program.symbols) {
    const std::optional<fs::path> file = find_file(folder, symbol, routine);
    if (!file) continue;
    const core::Array array = read_array(*file, false);
    if (array.size() != 1 || is_float(array.type())) throw core::Error(file->string() + ": a symbol is one integer");
    given.sizes[symbol] = array.get(0).as_int();
  }
  return given;
}

void require_same(const std::string& name, core::Value held, core::Value value) {
  if (held == value) return;
  throw core::Error(fmt::format("'{}' is given as both {} and {}", name, to_string(core::Expr::constant(held)),
                                to_string(core::Expr::constant(value))));
}

core::Value as_value(const Number& number) {
  const auto* integer = std::get_if<std::int64_t>(&number);
  return integer != nullptr ? core::Value::integer(*integer) : core::Value::real(std::get<double>(number));
}

std::optional<core::Value> fitted(core::Type type, const Number& number) {
  const core::Value value = as_value(number);
  const core::Value result = convert(value, type);
  const bool keeps_sign = is_float(value.type()) || value.as_int() >= 0 || !is_unsigned(type);
  return is_float(type) || (convert(result, value.type()) == value && keeps_sign) ? std::optional(result)
                                                                                  : std::nullopt;
}

core::Value exactly(core::Type type, const std::string& name, const Number& number) {
  if (const auto value = fitted(type, number)) return *value;
  throw core::Error(fmt::format("'{}' is {}, which cannot hold {}", name, name_of(type),
                                to_string(core::Expr::constant(as_value(number)))));
}

bool has_layout(const core::Array& array, const core::Array& other) {
  return array.type() == other.type() && array.shape() == other.shape() && array.strides() == other.strides();
}

}  // namespace

void supply(const core::Program& program, const std::map<std::string, Number>& numbers, core::Arguments& arguments) {
  std::map<std::string, core::Value> values;
  for (const auto& [name, number] : numbers) {
    const auto argument = std::ranges::find(program.arguments, name, &core::Container::name);
    if (argument == program.arguments.end()) {
      if (std::ranges::count(program.symbols, name) > 0) values[name] = exactly(core::Type::I64, name, number);
    } else if ((*argument)->is_scalar() && (*argument)->role == core::Role::In) {
      values[name] = exactly((*argument)->type, name, number);
    } else {
      throw core::Error(fmt::format("the argument '{}' must be an array, not a number", name));
    }
  }
  supply(program, values, arguments);
}

void supply(const core::Program& program, const std::map<std::string, core::Value>& values,
            core::Arguments& arguments) {
  for (const auto& [name, value] : values) {
    const auto argument = std::ranges::find(program.arguments, name, &core::Container::name);
    if (std::ranges::find(program.symbols, name) != program.symbols.end()) {
      const core::Value size = convert(value, core::Type::I64);
      require_same(name, core::Value::integer(arguments.sizes.emplace(name, size.as_int()).first->second), size);
    } else if (argument != program.arguments.end() && (*argument)->is_scalar() && (*argument)->role == core::Role::In) {
      const core::Value scalar = convert(value, (*argument)->type);
      const core::Array& held = arguments.arrays.emplace(name, core::Array::scalar(scalar)).first->second;
      // A wrong type or shape is for check_arguments to report.
      if (held.size() == 1 && held.type() == scalar.type() && held.data() != nullptr)
        require_same(name, held.get(0), scalar);
    }
  }
}

void supply(const core::Program& program, const Options& options, core::Arguments& arguments) {
  supply(program, defines_of(options), arguments);
  std::map<std::string, core::Value> sizes;
  for (const auto& [name, size] : options.sizes) sizes[name] = core::Value::integer(size);
  supply(program, sizes, arguments);
}

core::Arguments copy_of(const core::Program& graph, const Arguments& inputs, const Options& options) {
  if (!Internals::data(inputs).on_device.empty()) throw core::Error("a check needs its inputs on the host");
  core::Arguments given = Internals::values(inputs).clone();
  supply(graph, Internals::data(inputs).numbers, given);
  supply(graph, options, given);
  return complete_arguments(graph, std::move(given));
}

core::Arguments before_random_values(const Program& program, const Options& options) {
  core::Arguments given;
  supply(Internals::graph(program), options, given);
  const core::fortran::Routine* routine = Internals::routine(program);
  return routine != nullptr ? with_likely_values(*routine, Internals::graph(program), given) : given;
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw Error(fmt::format("{}: cannot make this folder: {}", folder.string(), error.message()));
}

Arguments::Arguments() : data_(std::make_unique<Data>()) {}
Arguments::Arguments(Arguments&& other) noexcept = default;
Arguments& Arguments::operator=(Arguments&& other) noexcept = default;
Arguments::~Arguments() = default;

Arguments Arguments::load(const Program& program, const fs::path& folder, const Options& options) {
  const core::Program& graph = Internals::graph(program);
  Arguments result;
  result.data_->values = at_boundary(folder.string() + (folder.has_filename() ? "/" : ""), [&] {
    const core::fortran::Routine* routine = Internals::routine(program);
    core::Arguments given = read_folder(graph, folder, routine);
    supply(graph, options, given);
    if (routine != nullptr) given = with_defaults(*routine, graph, std::move(given));
    return complete_arguments(graph, std::move(given));
  });
  return result;
}

Arguments Arguments::generate(const Program& program, const Options& options, std::uint64_t seed) {
  const core::Program& graph = Internals::graph(program);
  Arguments result;
  result.data_->values = at_boundary(Internals::file(program), [&] {
    return suitable_arguments(graph, before_random_values(program, options), {.seed = seed, .low = 0, .high = 1});
  });
  return result;
}

void Arguments::bind(const std::string& name, const ArrayView& array) {
  data_->require_idle();
  core::Array borrowed;
  try {
    if (array.type > Type::F64) throw core::Error("its type is unknown");
    if (std::ranges::any_of(array.strides, [](std::int64_t stride) { return stride < 0; })) {
      throw core::Error(fmt::format("its strides {} must not be negative", core::to_string(array.strides)));
    }
    borrowed = core::Array::borrow(array.data, static_cast<core::Type>(array.type), array.shape, array.strides);
  } catch (const core::Error& error) {
    throw Error(fmt::format("the argument '{}': {}", name, error.what()));
  }
  const auto [held, is_new] = data_->values.arrays.try_emplace(name);
  const auto place = data_->on_device.find(name);
  const bool has_moved =
      place == data_->on_device.end() ? array.on_device : !array.on_device || array.device != place->second;
  if (is_new || !has_layout(held->second, borrowed) || has_moved ||
      array.read_only != data_->read_only.contains(name)) {
    data_->prepared.reset();
    data_->numbers.erase(name);
    data_->on_device.erase(name);
    data_->read_only.erase(name);
    if (array.on_device) data_->on_device[name] = array.device;
    if (array.read_only) data_->read_only.insert(name);
  } else if (data_->prepared && borrowed.data() != held->second.data()) {
    data_->prepared->pointers.clear();
  }
  held->second = std::move(borrowed);
}

void Arguments::set(const std::string& name, Number value) {
  data_->require_idle();
  const auto [held, is_new] = data_->numbers.try_emplace(name, value);
  std::optional<PreparedCall>& call = data_->prepared;
  const bool is_same_integer = std::holds_alternative<std::int64_t>(value) && held->second == value;
  if (!is_new && is_same_integer) return;
  held->second = value;
  if (!is_new && call) {
    // A scalar that the entry takes needs no check but this, so a new one costs nothing.
    const auto scalar = call->values.arrays.find(name);
    if (scalar != call->values.arrays.end() && std::ranges::count(call->arrays, &scalar->second) > 0) {
      if (const auto fitting = fitted(scalar->second.type(), value)) return scalar->second.set(0, *fitting);
    }
  }
  call.reset();
  data_->values.arrays.erase(name);
  data_->values.sizes.erase(name);
  data_->on_device.erase(name);
  data_->read_only.erase(name);
}

void Arguments::set_function(const std::string& name, Function function) {
  data_->require_idle();
  if (!function) throw Error(fmt::format("the function '{}' is empty", name));
  if (data_->functions.insert_or_assign(name, std::move(function)).second) data_->prepared.reset();
}

void Arguments::set_workspace(void* memory, std::size_t bytes) {
  data_->require_idle();
  data_->workspace.reset();
  if (memory != nullptr) data_->workspace.emplace(static_cast<std::byte*>(memory), bytes);
}

void Arguments::set_stream(void* stream, void* blas) {
  data_->require_idle();
  data_->stream = stream;
  data_->blas = blas;
}

ArrayView Arguments::view(const std::string& name) {
  const auto found = data_->values.arrays.find(name);
  if (found == data_->values.arrays.end()) throw Error(fmt::format("there is no argument '{}'", name));
  core::Array& array = found->second;
  const auto place = data_->on_device.find(name);
  return {array.data(),
          static_cast<Type>(array.type()),
          array.shape(),
          array.strides(),
          place != data_->on_device.end(),
          data_->read_only.contains(name),
          place != data_->on_device.end() ? place->second : -1};
}

void Arguments::save(const Program& program, const fs::path& folder) const {
  make_folder(folder);
  at_boundary(folder, [&] {
    core::FileBatch files;
    for (const core::ContainerPtr& argument : Internals::graph(program).arguments) {
      if (argument->role == core::Role::In) continue;
      const auto found = data_->values.arrays.find(argument->name);
      if (found == data_->values.arrays.end()) throw Error(fmt::format("there is no argument '{}'", argument->name));
      if (data_->on_device.contains(argument->name)) throw Error(fmt::format("'{}' is on a device", argument->name));
      const core::Array& array = found->second;
      const bool is_dense = array.has_strides(core::dense_strides(array.shape()));
      const core::Array dense = is_dense ? core::Array() : array.with_strides({});
      add_npy(files, file_of(folder, argument->name), array.type(), array.shape(), (is_dense ? array : dense).bytes(),
              argument->is_complex);
    }
    files.commit();
  });
}

}  // namespace sdfuse
