#include <algorithm>
#include <limits>
#include <map>

#include "graph/algebra.h"
#include "io/fortran/intrinsics.h"
#include "io/lower/limits.h"

namespace sdfuse::core::fortran {
namespace {

std::size_t axis_named(Builder& builder, const Datum& dim, std::size_t rank) {
  const std::optional<std::int64_t> number = builder.read(dim).as_int();
  if (!number || *number < 1 || *number > static_cast<std::int64_t>(rank)) lower::refuse("a 'dim' that is no constant");
  return *number - 1;
}

Axes plain_axes(Axes axes) {
  for (Axis& axis : axes) axis.lower = Expr::integer(1);
  return axes;
}

Datum inquire(Builder& builder, const std::string& name, const Datum& array, const Datum& dim) {
  if (name == "present" || name == "allocated" || name == "associated") {
    if (dim || !array.present) lower::refuse("this use of '" + name + "'");
    return Datum::of(array.present);
  }
  Values values;
  Expr size = Expr::integer(1);
  for (const Axis& axis : array.axes) {
    const Expr length = builder.length(axis.extent);
    // The bounds of an empty dimension are 1 and 0.
    const Expr lower =
        axis.lower.as_int() == 1 ? axis.lower : select(greater(length, Expr::integer(0)), axis.lower, Expr::integer(1));
    values.push_back(name == "lbound" ? lower : name == "ubound" ? lower + length - 1 : length);
    size = size * length;
  }
  if (dim && name != "shape") return Datum::of(values[axis_named(builder, dim, array.rank())]);
  return name == "size" ? Datum::of(size) : builder.table(values, name);
}

/// Folds the elements that a mask lets through, in their order.
class Reduction {
 public:
  Reduction(Builder& builder, std::string name, int kind) : builder_(builder), name_(std::move(name)), kind_(kind) {}

  Datum of(const Datum& array, const Datum& dim, const Datum& mask) const {
    if (!dim || array.rank() == 1) return Datum::of(fold_all(array, conformed(mask, array.axes)));
    const std::size_t axis = axis_named(builder_, dim, array.rank());
    Datum result{.axes = plain_axes(array.axes)};
    result.axes.erase(result.axes.begin() + axis);
    result.at = [self = *this, array, mask = conformed(mask, array.axes), axis](const Indices& others) {
      const auto line = [&](const Datum& datum) {
        return datum.rank() == 0 ? datum : remapped(datum, {array.axes[axis]}, [&](const Indices& along) {
          Indices indices = others;
          indices.insert(indices.begin() + axis, along[0]);
          return indices;
        });
      };
      return self.fold_all(line(array), line(mask));
    };
    return result;
  }

 private:
  bool locates() const { return name_.ends_with("loc"); }

  Expr first_value(Type type) const {
    if (name_ == "any" || name_ == "all") return Expr::boolean(name_ == "all");
    if (!name_.starts_with('m')) return converted(type, Expr::integer(name_ == "product" ? 1 : 0));
    const bool is_max = name_.starts_with("max");
    if (!is_float(type)) {
      const Type narrow = stored_type({.base = TypeSpec::Base::Integer, .kind = kind_});
      return Expr::integer((is_max ? Value::lowest(narrow) : Value::highest(narrow)).as_int());
    }
    const double huge = type == Type::F32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    return Expr::real(is_max ? -huge : huge, type);
  }

  Expr fold_all(const Datum& array, const Datum& mask) const {
    static const std::map<std::string, Op> kSteps = {{"sum", Op::Add},    {"count", Op::Add}, {"product", Op::Mul},
                                                     {"any", Op::Or},     {"all", Op::And},   {"maxval", Op::Max},
                                                     {"minval", Op::Min}, {"maxloc", Op::Gt}, {"minloc", Op::Lt}};
    Builder::Locals& around = builder_.locals();
    const Datum place = locates() ? builder_.local(name_, Type::I64, {}) : Datum{};
    Datum total;
    const auto take = [&](const Indices& indices) {
      const Expr element = builder_.read(array, indices);
      const Expr value = name_ == "count" ? converted(Type::I64, element) : element;
      total = builder_.local_in(around, name_, value.type(), {});
      const Expr next =
          arithmetic(kSteps.at(name_), locates() ? Values{value, total.at({})} : Values{total.at({}), value});
      if (!locates()) return builder_.store(total, {}, next);
      builder_.branch(either(equal(place.at({}), Expr::integer(0)), next), [&] {
        builder_.store(total, {}, value);
        builder_.store(place, {}, indices[0] + 1);
      });
    };
    lower::Flow loops = builder_.collect([&] {
      builder_.over(array.axes, [&](const Indices& indices) {
        const Expr counts = mask ? builder_.read(mask, mask.rank() == 0 ? Indices{} : indices) : Expr::boolean(true);
        if (counts.is_false()) lower::refuse("a mask that is always false");
        builder_.branch(counts, [&] { take(indices); });
      });
    });
    if (!total) lower::refuse("a mask that is always false");
    builder_.store(total, {}, first_value(total.at({}).type()));
    if (locates()) builder_.store(place, {}, Expr::integer(0));
    builder_.append(std::move(loops));
    return (locates() ? place : total).at({});
  }

  Builder& builder_;
  std::string name_;
  int kind_;
};

Datum dot(Builder& builder, const Datum& a, const Datum& b) {
  const Datum terms = elementwise(builder, {a, b}, [](const Values& x) {
    if (x.size() != 2 || x[0].type() == Type::Bool) lower::refuse("a product of logical arrays");
    return arithmetic(Op::Mul, x);
  });
  return Reduction(builder, "sum", 0).of(terms, {}, {});
}

Datum matrix_product(Builder& builder, const Datum& a, const Datum& b) {
  // The dump gives no shape for a constant matrix.
  if (a.is_list || b.is_list || a.rank() + b.rank() < 3) lower::refuse("'matmul' of a list of values");
  Datum result;
  if (a.rank() == 2) result.axes.push_back(a.axes[0]);
  if (b.rank() == 2) result.axes.push_back(b.axes[1]);
  result.axes = plain_axes(result.axes);
  result.at = [&builder, a, b](const Indices& at) {
    const Datum row =
        a.rank() == 1 ? a : remapped(a, {a.axes[1]}, [&](const Indices& k) { return Indices{at.front(), k[0]}; });
    return builder.read(dot(builder, row, b.rank() == 1 ? b : with_last_fixed(b, {at.back()})));
  };
  return result;
}

std::optional<Datum> rearrange(Builder& builder, const std::string& name, const std::vector<Datum>& given) {
  const Datum& array = given[0];
  // As a value, so that its elements are read in their Fortran type.
  const Datum source = elementwise(builder, {array}, [](const Values& x) { return x.at(0); });
  Axes axes = plain_axes(array.axes);
  if (name == "transpose" && array.rank() == 2)
    return remapped(source, {axes[1], axes[0]}, [](const Indices& at) { return Indices{at[1], at[0]}; });
  if (name.starts_with("spread")) {
    const std::size_t axis = axis_named(builder, given[1], array.rank() + 1);
    axes.insert(axes.begin() + axis, Axis{.extent = builder.stable(builder.read(given[2]), "copies")});
    return remapped(source, axes, [axis](Indices at) {
      at.erase(at.begin() + axis);
      return at;
    });
  }
  if (name == "reshape" && !given[2] && !given[3] && given[1].rank() == 1 && given[1].axes[0].extent.as_int() > 0) {
    Axes shape;
    for (std::int64_t d = 0; d < given[1].axes[0].extent.as_int() && d < 16; ++d)
      shape.push_back({.extent = builder.stable(builder.read(given[1], {Expr::integer(d)}), "extent")});
    return in_sequence(source, shape, [](const Expr&) { return false; });
  }
  if (name == "cshift0" && array.rank() > 0) {
    const std::size_t axis = given[2] ? axis_named(builder, given[2], array.rank()) : 0;
    return remapped(source, axes, [=, shift = builder.stable(builder.read(given[1]), "shift")](Indices at) {
      at[axis] = fold(Op::Mod, {at[axis] + shift, axes[axis].extent});
      return at;
    });
  }
  return std::nullopt;
}

}  // namespace

std::optional<Datum> call_on_arrays(Builder& builder, const Intrinsic& intrinsic, std::vector<Datum> arguments) {
  arguments.resize(std::max<std::size_t>(arguments.size(), 5));
  std::string name = intrinsic.name;
  const Datum& array = arguments[0];
  if (!array) return std::nullopt;
  for (const char* inquiry : {"size", "lbound", "ubound", "shape", "present", "allocated", "associated"}) {
    if (name == inquiry) return inquire(builder, name, array, arguments[1]);
  }
  if (name == "dot_product") return dot(builder, array, arguments[1]);
  if (name == "matmul") return matrix_product(builder, array, arguments[1]);
  const std::string last = intrinsic.suffixes.empty() ? "" : intrinsic.suffixes.back();
  const int kind = last.empty() ? 0 : std::atoi(last.c_str() + 1);
  for (const std::string reduction :
       {"sum", "product", "maxval", "minval", "any", "all", "count", "maxloc", "minloc"}) {
    // An m or an s before the name stands for a mask, and a digit after it for whether `dim` is given.
    const bool locates = reduction.ends_with("loc");
    const std::string stem = locates ? name.substr(0, name.size() - 1) : name;
    if (stem != reduction && stem != "m" + reduction && stem != "s" + reduction) continue;
    const bool has_mask = reduction != "count" && reduction != "any" && reduction != "all";
    if (!locates) return Reduction(builder, reduction, kind).of(array, arguments[1], has_mask ? arguments[2] : Datum{});
    if ((arguments[4] && !builder.read(arguments[4]).is_false()) || (array.rank() > 1 && !arguments[1])) break;
    const Datum place = Reduction(builder, reduction, kind).of(array, arguments[1], arguments[2]);
    return arguments[1] ? place : builder.table({builder.read(place)}, reduction);
  }
  return rearrange(builder, name, arguments);
}

}  // namespace sdfuse::core::fortran
