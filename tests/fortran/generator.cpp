#include "tests/fortran/generator.h"

#include <fmt/core.h>

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "runtime/random.h"

// A grammar, in which `<name>` stands for a random one of that name's forms. Every stored value is brought back to a
// small range, so nothing overflows, and every subscript is in bounds by construction.
namespace sdfuse::core::fortran {
namespace {

constexpr std::string_view kHelpers = R"(module cases
  implicit none
  real(8), parameter :: table(-1:2) = [0.5d0, -1.25d0, 3d0, 0.1d0]
  type cell
    real(8) :: value = 0.25d0
    integer :: count = 2
  end type
contains
  elemental real(8) function squash(y)
    real(8), intent(in) :: y
    squash = y
    if (abs(y) < 4) return
    squash = 4 * y / (1 + abs(y))
  end function
  pure integer function first_above(y, limit) result(place)
    real(8), intent(in) :: y(:), limit
    do place = 1, size(y) - 1
      if (y(place) > limit) exit
    end do
  end function
  subroutine smooth(y, weight)
    real(8), intent(inout) :: y(0:)
    real(8), intent(in), optional :: weight
    integer :: k
    do k = 1, ubound(y, 1)
      y(k) = (y(k) + y(k - 1)) / 2
      if (present(weight)) y(k) = squash(y(k) * weight)
    end do
  end subroutine
  subroutine turn(count, y)
    integer, intent(in) :: count
    real(8), intent(inout) :: y(count)
    y = y(count:1:-1)
  end subroutine
  subroutine bump(item, y)
    type(cell), intent(inout) :: item
    real(8), intent(inout) :: y
    item%count = mod(item%count + 3, 7)
    y = squash(y + item%value)
  end subroutine
)";

constexpr std::string_view kStart = R"(  subroutine seed_{}(n, m, x, flag, a, b, c, r, ia, s, j)
    include 'arguments.inc'
    real(8) :: t(n, m), v(n), w(-1:m - 2), p, q, y, bent
    integer :: l, i0, i1, i2, i3, trips0, trips1, trips2, trips3
    logical :: on, wet(n)
    type(cell) :: item
    bent(y) = max(y, 0d0) * x - 0.3
    t = a; v = x; w = 1; p = 0.5; q = s; l = 1; on = flag; wet = r > 0
)";

using Forms = std::vector<std::string>;

/// Each name has forms that end the recursion, and may have others under `name+`.
const std::map<std::string, Forms>& grammar() {
  static const std::map<std::string, Forms> forms = {
      {"row", {"<i>", "<i>", "<i>", "<i>", "n + 1 - <i>", "max(<i> - 1, 1)"}},
      {"row+", {"<i>", "<i>", "1 + modulo(<int>, n)", "first_above(a(:, <level>), <real>)"}},
      {"level", {"<k>", "<k>", "<k>", "<k>", "m + 1 - <k>", "min(<k> + 1, m)"}},
      {"stored",
       {"b(<row>, <level>)", "c(<row>, <level> - 1)", "t(<row>, <level>)", "v(<row>)", "w(<level> - 2)", "p", "q", "s",
        "item%value"}},
      {"real",
       {"<stored>", "<stored>", "<stored>", "a(<row>, <level>)", "x", "0d0", "0.1d0", "1.5d0", "dble(r(<row>))"}},
      {"real+",
       {"<real> + <real>",
        "<real> - <number>",
        "<real> * <number>",
        "(<number> + <real>) * <real>",
        "<number> / (1 + abs(<real>))",
        "(-(<real>))",
        "(<real>)**2",
        "max(<real>, <real>)",
        "min(<real>, <real>, 0d0)",
        "sqrt(abs(<real>))",
        "exp(squash(<real>))",
        "sign(<real>, (<real>) + 0.0123d0)",
        "merge(<real>, <real>, <test>)",
        "dim(<real>, <real>)",
        "bent(<real>)",
        "real(<int>, 8)",
        "table(modulo(<int>, 4) - 1)",
        "sum(<column>)",
        "maxval(<column>)",
        "anint(<real>)",
        "dot_product(a(<row>, :), t(<row>, :))"}},
      {"number", {"(<real>)", "(<real>)", "0.1", "3", "0.0", "r(<row>)", "(r(<row>) / 3)", "(<int>)"}},
      {"counter", {"j", "l", "ia(<row>, <level>)", "item%count"}},
      {"int", {"<counter>", "<counter>", "<i>", "<k>", "n", "0", "2", "(-3)"}},
      {"int+",
       {"<int> + <int>", "<int> - <counter>", "<counter> * mod(<int>, 9)", "(<int>) / 3", "(<int>) / (-2)",
        "mod(<int>, 2 * <counter> + 1)", "abs(<int>)", "max(<int>, <int>)", "sign(<int>, <int>)",
        "nint(2 * squash(<real>))", "int(2 * squash(<real>))", "floor(squash(<real>))", "count(wet)"}},
      {"test", {"flag", "on", "wet(<row>)", "<real> > <number>", "<real> < 0", "<int> > <int>", "<int> == <int>"}},
      {"test+",
       {"<real> >= <real>", "<real> < <number>", "(<test> .and. <test>)", "(<test> .or. <test>)", "(.not. (<test>))",
        "(<test> .neqv. <test>)", "any(<column> > 0.5)"}},
      {"strip", {"b(:, <level>)", "c(:, <level>)", "t(:, <level>)", "v", "v(n:1:-1)"}},
      {"column", {"<strip>", "<strip>", "a(:, <level>)", "dble(r)"}},
      {"column+",
       {"<column> + <column>", "(<column>) * <number>", "max(<column>, <real>)", "squash(<column>)",
        "merge(<column>, <real>, wet)", "sum(t, 2)", "<column> - ia(:, <level>)"}},
      {"plain",
       {"<stored> = squash(<real>)",
        "<stored> = squash(<real>)",
        "<stored> = squash(<real>)",
        "<stored> = max(-4d0, min(4d0, <real>))",
        "<stored> = mod(<int>, 5)",
        "r(<row>) = squash(<real>)",
        "<counter> = mod(<int>, 10)",
        "<counter> = 2 * squash(<real>)",
        "on = <test>",
        "wet(<row>) = <test>",
        "wet = <column> > <real>",
        "<strip> = squash(<column>)",
        "<strip> = squash(<real>)",
        "b(2:, :) = squash(b(:n - 1, :) + t(2:, :))",
        "t(1:n:2, m:1:-1) = squash(c(1:n:2, 1:) * (<real>))",
        "where (wet) <strip> = squash(<column>)",
        "call smooth(<strip>)",
        "call smooth(t(<row>, :), (p))",
        "call turn(m, b(<row>, :))",
        "call turn(n + 2, c(2, <level> - 1))",
        "call bump(item, v(<row>))"}},
  };
  return forms;
}

class RoutineWriter {
 public:
  explicit RoutineWriter(std::uint64_t seed) : random_(seed), text_(fmt::format(kStart, seed)) {}

  std::string write() && {
    for (std::uint64_t left = 3 + random_.below(4); left > 0; --left) statement();
    line("s = s + p + q + sum(w) + sum(t) + item%value + merge(1, 0, on)");
    line("c(:, 0) = merge(v, c(:, 0), wet)");
    line("j = j + 20 * l + 400 * item%count");
    return text_ + "  end subroutine\n";
  }

 private:
  static constexpr std::size_t kDeepestConstruct = 3;
  static constexpr int kDeepestForm = 3;

  const std::string& any_of(const Forms& forms) { return forms[random_.below(std::ssize(forms))]; }

  std::string expand(const std::string& name, int depth) {
    if (name == "i") return rows_.empty() ? any_of({"1", "3", "n"}) : any_of(rows_);
    if (name == "k") return levels_.empty() ? any_of({"1", "2", "m"}) : any_of(levels_);
    const bool goes_on = grammar().contains(name + "+") && depth < kDeepestForm && random_.below(3) > 0;
    return filled(any_of(grammar().at(goes_on ? name + "+" : name)), depth + 1);
  }

  std::string filled(std::string text, int depth) {
    for (std::size_t open = 0; (open = text.find('<', open)) != std::string::npos; ++open) {
      if (text[open + 1] == ' ') continue;
      const std::size_t length = text.find('>', open) - open;
      const std::string part = expand(text.substr(open + 1, length - 1), depth);
      text.replace(open, length + 1, part);
      open += part.size() - 1;
    }
    return text;
  }

  void line(const std::string& form) { text_ += std::string(4 + 2 * depth_, ' ') + filled(form, 0) + "\n"; }

  void block() {
    ++depth_;
    for (std::uint64_t left = 1 + random_.below(3); left > 0; --left) statement();
    --depth_;
  }

  void statement() {
    const std::uint64_t choice =
        depth_ == kDeepestConstruct ? 11 + random_.below(9) : random_.below(depth_ == 0 ? 13 : 20);
    if (choice < 5) return counted_loop();
    if (choice < 11) return construct(choice - 5);
    if (choice == 11) return line("if (<test>) <plain>");
    if (choice > 13 || exits_.empty()) return line("<plain>");
    line("if (<test>) " + (random_.below(12) == 0 ? "return" : any_of(exits_)));
  }

  void counted_loop() {
    const bool over_rows = rows_.size() == levels_.size() ? random_.below(2) == 0 : rows_.size() < levels_.size();
    const std::string index = fmt::format("i{}", depth_);
    const std::string range = fmt::format(
        fmt::runtime(any_of({"1, {0}", "1, {0}", "1, {0}", "{0}, 1, -1", "2, {0} - 1", "1, {0}, 2", "1, min(l, {0})",
                             "merge(1, {0}, flag), merge({0}, 1, flag), merge(1, -1, flag)"})),
        over_rows ? "n" : "m");
    const int label = ++labels_;
    const bool is_labelled = random_.below(4) == 0;
    line(fmt::format(fmt::runtime(is_labelled ? "do {} {} = {}" : "loop{}: do {} = {}"), label, index, range));
    Forms& indices = over_rows ? rows_ : levels_;
    indices.push_back(index);
    with_exits(is_labelled ? Forms{fmt::format("go to {}", label)}
                           : Forms{fmt::format("cycle loop{}", label), fmt::format("exit loop{}", label)});
    indices.pop_back();
    line(fmt::format(fmt::runtime(is_labelled ? "{} continue" : "end do loop{}"), label));
    if (random_.below(4) == 0) line("l = " + index);
  }

  void with_exits(const Forms& more) {
    exits_.insert(exits_.end(), more.begin(), more.end());
    block();
    exits_.resize(exits_.size() - more.size());
  }

  /// An empty line stands for a block, `#` for a new label, and `@` for a counter of trips.
  void construct(std::uint64_t choice) {
    static const std::vector<Forms> kConstructs = {
        {"if (<test>) then", "", "end if"},
        {"if (<test>) then", "", "else if (<test>) then", "", "else", "", "end if"},
        {"select case (<int>)", "case (:-2, 5)", "", "case default", "", "case (0:2)", "", "end select"},
        {"@ = 0", "do while (@ < 3 .and. (<test>))", "@ = @ + 1", "", "end do"},
        {"@ = 0", "# @ = @ + 1", "", "if (@ < 3 .and. (<test>)) go to #"},
        {"where (<column> > 0)", "<strip> = squash(<column>)", "v = -v", "elsewhere", "<strip> = x", "end where"},
        {"associate (p => <stored>, y => (<real>))", "", "q = squash(y)", "end associate"},
        {"if (<test>) go to #", "", "# continue"}};
    const std::map<char, std::string> marks = {{'#', std::to_string(++labels_)}, {'@', fmt::format("trips{}", depth_)}};
    for (const std::string& form : kConstructs[choice < 2 ? choice : 2 + random_.below(std::ssize(kConstructs) - 2)]) {
      std::string text;
      for (const char letter : form) text += marks.contains(letter) ? marks.at(letter) : std::string{letter};
      text.empty() ? block() : line(text);
    }
  }

  Random random_;
  std::string text_;
  std::size_t depth_ = 0;
  int labels_ = 0;
  Forms rows_;    ///< The indices of the open loops over 1 to n.
  Forms levels_;  ///< The same for m.
  Forms exits_;
};

}  // namespace

std::string random_cases(std::uint64_t first, std::uint64_t count) {
  std::string text(kHelpers);
  for (std::uint64_t seed = first; seed < first + count; ++seed) text += RoutineWriter(seed).write();
  return text + "end module\n";
}

}  // namespace sdfuse::core::fortran
