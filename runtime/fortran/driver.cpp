#include "runtime/fortran/driver.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "codegen/c/writer.h"
#include "graph/algebra.h"

// The input file holds the number of calls, and then for each shared datum whether it is there, its bounds and its
// values. The output file holds the times, then what was written, then the number of calls served.
namespace sdfuse::core::fortran {
namespace {

constexpr int kTextLength = 512;

bool is_plain_text(const Shared& shared) {
  return shared.is_text() && shared.shape.empty() && !shared.leaf().is_dynamic();
}

bool is_result(const Shared& shared, const Program& program) {
  const auto argument = std::ranges::find(program.arguments, shared.name, &Container::name);
  return shared.leaf().type.is_number() && argument != program.arguments.end() && (*argument)->role != Role::In;
}

/// The driver's own variables are allocatable wherever they are arrays, or may be absent.
bool is_allocated_by_driver(const Shared& shared) {
  const Entity& leaf = shared.leaf();
  return leaf.is_dynamic() || (shared.module.empty() && shared.path.size() == 1 && (leaf.rank > 0 || leaf.is_optional));
}

/// In the order of the files: each module's data, then the dummies'.
std::map<std::string, std::vector<const Shared*>, std::greater<>> by_module(const Routine& routine) {
  std::map<std::string, std::vector<const Shared*>, std::greater<>> groups = {{"", {}}};
  for (const Shared& shared : routine.shared) groups[shared.module].push_back(&shared);
  return groups;
}

std::string colons(int rank) { return rank == 0 ? "" : "(" + joined(std::vector<std::string>(rank, ":"), ",") + ")"; }

class DriverWriter {
 public:
  DriverWriter(const Routine& routine, const Program& program) : routine_(routine), program_(program) {}

  Driver write() {
    driver_.insertions.resize(routine_.files.size());
    std::vector<std::string> movers;
    for (const auto& [module, data] : by_module(routine_)) {
      if (module.empty()) continue;
      movers.push_back(fmt::format("sdfuse_move_{}", movers.size()));
      add_to(module, [&, &name = module, &all = data](FortranWriter& out, bool is_inside) {
        write_mover(out, movers.back(), is_inside ? "" : name, all);
      });
    }
    add_to(routine_.module, [&](FortranWriter& out, bool) { write_caller(out, movers); });
    for (const auto& [module, procedures] : added_) {
      const std::size_t file = *file_of(module);
      const SourceFile::Module& place = routine_.files[file].modules.at(module);
      driver_.insertions[file].emplace_back(place.end, (place.has_contains ? "" : "      contains\n") + procedures);
    }
    return driver_;
  }

 private:
  std::optional<std::size_t> file_of(const std::string& module) const {
    for (std::size_t i = 0; i < routine_.files.size(); ++i) {
      if (routine_.files[i].modules.contains(module)) return i;
    }
    return std::nullopt;
  }

  void add_to(const std::string& module, const std::function<void(FortranWriter&, bool is_inside)>& fill) {
    const std::optional<std::size_t> file = file_of(module);
    FortranWriter out(file && routine_.files[*file].is_fixed_form);
    fill(out, file.has_value());
    (file ? added_[module] : driver_.procedures) += out.text();
  }

  std::string variable(const Shared& shared) const {
    const std::string& root = shared.path.front().name;
    const auto position = std::ranges::find(routine_.dummies, root, &Entity::name) - routine_.dummies.begin();
    return shared.designator(shared.module.empty() ? fmt::format("sdfuse_{}", position) : root);
  }

  void write_reads(FortranWriter& out, const std::vector<const Shared*>& data) const {
    for (const Shared* shared : data) {
      const int rank = shared->leaf().rank;
      std::vector<std::string> bounds;
      bounds.reserve(rank);
      for (int d = 0; d < rank; ++d) bounds.push_back(fmt::format("sdfuse_b({}):sdfuse_b({})", 2 * d + 2, 2 * d + 3));
      out.line(fmt::format("read (sdfuse_in) sdfuse_b(1:{})", 2 * rank + 1));
      out.open("if (sdfuse_b(1) /= 0) then");
      if (is_allocated_by_driver(*shared) && (!shared->is_text() || shared->path.size() + shared->module.size() == 1))
        out.line(fmt::format("if (sdfuse_step == 1) allocate({}{})", variable(*shared),
                             rank == 0 ? "" : "(" + joined(bounds) + ")"));
      if (shared->leaf().type.is_number()) out.line("read (sdfuse_in) " + variable(*shared));
      if (is_plain_text(*shared)) out.line(variable(*shared) + " = '?'");
      if (!shared->choice.empty()) out.line("read (sdfuse_in) sdfuse_b(2)");
      for (std::size_t i = 0; !shared->choice.empty() && i < routine_.literals.size(); ++i) {
        out.line(fmt::format("if (sdfuse_b(2) == {}) {} = {}", i + 1, variable(*shared),
                             text_literal(routine_.literals[i])));
      }
      out.close("end if");
    }
  }

  void write_writes(FortranWriter& out, const std::vector<const Shared*>& data) const {
    for (const Shared* shared : data) {
      if (!is_result(*shared, program_) && !is_plain_text(*shared)) continue;
      const std::string name = variable(*shared);
      const std::string guard =
          shared->presence.empty()
              ? ""
              : fmt::format("if ({}({})) ", shared->leaf().is_pointer ? "associated" : "allocated", name);
      out.line(
          fmt::format("{}write (sdfuse_out) {}{}", guard, shared->is_text() ? "len(" + name + ", 8), " : "", name));
    }
  }

  static void declare_common(FortranWriter& out) {
    out.line("integer(4), parameter :: sdfuse_in = 9071, sdfuse_out = 9072");
    out.line("integer(8) :: sdfuse_b(32)");
    out.line("integer(4) :: sdfuse_step");
  }

  /// Step 0 writes the results. Any other reads the inputs for that call.
  void write_mover(FortranWriter& out, const std::string& name, const std::string& used,
                   const std::vector<const Shared*>& data) const {
    out.open(fmt::format("subroutine {}(sdfuse_step) bind(c)", name));
    if (!used.empty()) out.line("use " + used);
    declare_common(out);
    out.open("if (sdfuse_step > 0) then");
    write_reads(out, data);
    out.line("return");
    out.close("end if");
    write_writes(out, data);
    out.close("end subroutine");
  }

  std::string type_of(const Entity& entity, bool is_dummy) const {
    const TypeSpec& type = entity.type;
    switch (type.base) {
      case TypeSpec::Base::Integer: return fmt::format("integer({})", type.kind);
      case TypeSpec::Base::Real: return fmt::format("real({})", type.kind);
      case TypeSpec::Base::Logical: return fmt::format("logical({})", type.kind);
      case TypeSpec::Base::Character:
        return is_dummy ? "character(*)" : fmt::format("character({})", type.length.value_or(kTextLength));
      case TypeSpec::Base::Derived:
        if (type.module.empty()) break;
        return fmt::format("{}({})", is_dummy && type.is_polymorphic ? "class" : "type", type.name);
      case TypeSpec::Base::Unknown:
      case TypeSpec::Base::Other: break;
    }
    throw Error(
        fmt::format("the original cannot be called, since its argument '{}' is of type {}", entity.name, type.name));
  }

  void use_types(FortranWriter& out) const {
    for (const Entity& dummy : routine_.dummies) {
      if (!dummy.type.module.empty() && dummy.type.module != routine_.module)
        out.line(fmt::format("use {}, only: {}", dummy.type.module, dummy.type.name));
    }
  }

  void declare_external(FortranWriter& out, const std::string& arguments) const {
    out.open(fmt::format("{} {}({})", routine_.result ? type_of(*routine_.result, false) + " function" : "subroutine",
                         routine_.name, arguments));
    use_types(out);
    int position = 0;
    for (const Entity& dummy : routine_.dummies) {
      const bool has_shape = dummy.shape == Shape::AssumedShape || dummy.shape == Shape::Deferred;
      out.line(fmt::format("{}{}{}{}{} :: sdfuse_{}{}", type_of(dummy, true), dummy.is_optional ? ", optional" : "",
                           dummy.is_value ? ", value" : "", dummy.is_pointer ? ", pointer" : "",
                           dummy.is_allocatable ? ", allocatable" : "", position++,
                           has_shape || dummy.rank == 0 ? colons(dummy.rank) : "(*)"));
    }
    out.close("end");
  }

  void write_caller(FortranWriter& out, const std::vector<std::string>& movers) const {
    const std::vector<const Shared*> data = by_module(routine_).at("");
    out.open("subroutine sdfuse_drive() bind(c)");
    use_types(out);
    declare_common(out);
    out.line("integer(8) :: sdfuse_calls, sdfuse_start, sdfuse_end, sdfuse_rate");
    std::vector<std::string> names;
    for (const Entity& dummy : routine_.dummies) {
      names.push_back(fmt::format("sdfuse_{}", names.size()));
      const char* storage = dummy.is_pointer                                              ? ", pointer"
                            : dummy.rank > 0 || dummy.is_optional || dummy.is_allocatable ? ", allocatable"
                                                                                          : "";
      out.line(fmt::format("{}{}, save :: {}{}", type_of(dummy, false), storage, names.back(), colons(dummy.rank)));
    }
    const std::string result = fmt::format("sdfuse_{}", names.size());
    if (routine_.result) out.line(type_of(*routine_.result, false) + " :: " + result);
    out.open("interface");
    if (routine_.module.empty()) declare_external(out, joined(names));
    for (const std::string& mover : movers) {
      if (added_.contains(routine_.module) && added_.at(routine_.module).find(mover + "(") != std::string::npos)
        continue;
      out.line(fmt::format("subroutine {}(step) bind(c); integer(4) step; end", mover));
    }
    out.close("end interface");
    out.line("read (sdfuse_in) sdfuse_calls");
    out.open("do sdfuse_step = 1, sdfuse_calls");
    out.line("read (sdfuse_in, pos=9)");
    for (const std::string& mover : movers) out.line(fmt::format("call {}(sdfuse_step)", mover));
    write_reads(out, data);
    out.line("call system_clock(sdfuse_start)");
    out.line(fmt::format("{} {}({})", routine_.result ? result + " =" : "call", routine_.name, joined(names)));
    out.line("call system_clock(sdfuse_end, sdfuse_rate)");
    out.line("write (sdfuse_out) sdfuse_end - sdfuse_start, sdfuse_rate");
    out.close("end do");
    for (const std::string& mover : movers) out.line(fmt::format("call {}(0_4)", mover));
    write_writes(out, data);
    out.close("end subroutine");
  }

  const Routine& routine_;
  const Program& program_;
  Driver driver_;
  std::map<std::string, std::string> added_;
};

bool is_present(const Shared& shared, const Arguments& values) {
  return shared.presence.empty() || values.arrays.at(shared.presence).get(0).as_bool();
}

/// The low bytes, on a little-endian machine.
std::string integer_bytes(std::int64_t value, int count = 8) {
  return {reinterpret_cast<const char*>(&value), static_cast<std::size_t>(count)};
}

}  // namespace

Driver driver_of(const Routine& routine, const Program& program) { return DriverWriter(routine, program).write(); }

std::string main_program(const std::string& counter) {
  return fmt::format(R"(program sdfuse_main
  interface
    subroutine sdfuse_drive() bind(c)
    end subroutine
    integer(8) function served() bind(c, name='{}')
    end function
  end interface
  open (9071, file='{}', access='stream', form='unformatted', action='read')
  open (9072, file='{}', access='stream', form='unformatted', status='replace')
  call sdfuse_drive()
  write (9072) {}
  close (9072)
end program
)",
                     counter, kInputFile, kOutputFile, counter.empty() ? "0_8" : "served()");
}

std::string input_bytes(const Routine& routine, const Arguments& inputs, int repeats) {
  std::string bytes = integer_bytes(repeats);
  for (const auto& [module, data] : by_module(routine)) {
    for (const Shared* shared : data) {
      const Entity& leaf = shared->leaf();
      bytes += integer_bytes(is_present(*shared, inputs) ? 1 : 0);
      for (int d = 0; d < leaf.rank; ++d) {
        const std::int64_t lower = shared->lower_bounds[d].empty() ? 1 : inputs.sizes.at(shared->lower_bounds[d]);
        bytes += integer_bytes(lower) + integer_bytes(lower + evaluate(shared->shape[d], inputs.sizes).value_or(0) - 1);
      }
      if (!shared->choice.empty() && is_present(*shared, inputs))
        bytes += integer_bytes(inputs.sizes.at(shared->choice));
      if (!leaf.type.is_number() || !is_present(*shared, inputs)) continue;
      const auto array = inputs.arrays.find(shared->name);
      if (array == inputs.arrays.end() || array->second.type() == Type::Bool) {
        bytes +=
            integer_bytes(array == inputs.arrays.end() ? inputs.sizes.at(shared->name) : array->second.get(0).as_int(),
                          leaf.type.kind);
      } else {
        bytes.append(reinterpret_cast<const char*>(array->second.data()), array->second.bytes().size());
      }
    }
  }
  return bytes;
}

Results results_in(const std::string& bytes, const Routine& routine, const Program& program, const Arguments& inputs,
                   int repeats) {
  std::string_view rest = bytes;
  const auto take = [&](std::size_t count) {
    if (rest.size() < count) throw Error("it stops before it returns");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  };
  const auto integer = [&](int count = 8) {
    std::int64_t value = 0;
    std::memcpy(&value, take(count).data(), count);
    return value;
  };
  Results results{.values = inputs.clone()};
  for (int call = 0; call < repeats; ++call) {
    const auto ticks = static_cast<double>(integer());
    results.seconds.push_back(ticks / static_cast<double>(integer()));
  }
  for (const auto& [module, data] : by_module(routine)) {
    for (const Shared* shared : data) {
      if (!is_present(*shared, inputs)) continue;
      if (is_plain_text(*shared)) results.texts.emplace_back(take(integer()));
      if (!is_result(*shared, program)) continue;
      Array& array = results.values.arrays.at(shared->name);
      if (array.type() == Type::Bool) {
        array.set(0, Value::boolean(integer(shared->leaf().type.kind) != 0));
      } else if (array.size() > 0) {
        std::memcpy(array.data(), take(array.bytes().size()).data(), array.bytes().size());
      }
    }
  }
  results.was_served = integer() > 0;
  return results;
}

}  // namespace sdfuse::core::fortran
