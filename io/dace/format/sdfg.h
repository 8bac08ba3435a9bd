#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/error.h"
#include "graph/op.h"
#include "graph/type.h"
#include "io/dace/format/dialect.h"
#include "io/lower/limits.h"
#include "io/lower/path.h"

// An SDFG as DaCe saved it, with defaults filled in and the differences between versions removed.
// Expressions are still text, since their meaning depends on where the graph is nested.
// The export builds the same structures; what only it fills in is marked "for writing".
namespace sdfuse::core::dace {

using namespace lower;

struct Graph;
using Assignments = std::map<std::string, std::string>;

struct Range {
  std::string begin;
  std::string last;  ///< Included.
  std::string step;
  std::string tile;
};
using Subset = std::vector<Range>;

struct Memlet {
  std::string data;  ///< Empty if the edge only orders its ends.
  Subset subset;
  std::optional<Subset> other_subset;
  bool subset_is_source = true;  ///< Decides only for a copy of an array onto itself.
  std::string resolution;        ///< A Python lambda of (old, new), or empty.
  bool dynamic = false;
  std::string volume = "0";    ///< For writing. With `dynamic`, 0 means unknown.
  bool out_of_bounds = false;  ///< For writing: DaCe must not reject the subset, since it is never accessed.
};

struct DataEdge {
  int source = 0;
  int target = 0;
  std::string source_connector;
  std::string target_connector;
  Memlet memlet;
};

struct DataNode {
  enum class Kind : std::uint8_t { Access, Tasklet, MapEntry, MapExit, Nested, Library };
  Kind kind = Kind::Access;
  /// An access node's data, a tasklet's code or a library node's class.
  std::string text;
  std::string label;  ///< For writing.
  SourceLocation location;
  std::vector<int> inputs;   ///< Positions in State::edges.
  std::vector<int> outputs;  ///< Likewise.

  bool set_zero = false;
  bool is_cpp = false;
  std::set<std::string> pointers;  ///< The connectors that are declared as such.
  std::vector<std::string> parameters;
  Subset ranges;
  bool sequential = false;
  std::shared_ptr<const Graph> graph;
  Assignments symbol_mapping;
  std::map<std::string, std::string> properties;  ///< A library node's plain attributes.
  std::map<std::string, std::vector<int>> lists;  ///< Its lists of axes.
};

struct State {
  std::vector<DataNode> nodes;
  std::vector<DataEdge> edges;

  /// Also enters the edge in the lists of its ends.
  void add_edge(DataEdge edge);
};

struct Transition {
  int source = 0;
  int target = 0;
  std::string condition;  ///< Empty means always.
  Assignments assignments;
};

struct Block;
struct Region {
  std::vector<Block> blocks;
  std::vector<Transition> transitions;
  int start = 0;
};

struct Arm {
  std::string condition;  ///< Empty for the else arm.
  Region region;
};

struct LoopHead {
  Assignments init;
  std::string condition;
  Assignments update;
  bool inverted = false;
  bool update_before_condition = true;
};

struct Block {
  enum class Kind : std::uint8_t { State, Region, Loop, Conditional, Break, Continue, Return };
  Kind kind = Kind::State;
  std::string label;
  SourceLocation location;
  State state;
  Region region;
  LoopHead loop;
  std::vector<Arm> arms;
};

/// How long DaCe keeps a transient's memory, at least.
enum class Lifetime : std::uint8_t {
  Scope,  ///< One run of the innermost map, state or graph that holds all its uses.
  State,  ///< The same, but never a map.
  Graph,
  Call,        ///< Of the outermost graph.
  Persistent,  ///< From call to call.
};

struct Descriptor;
using Members = std::map<std::string, Descriptor>;

struct Descriptor {
  enum class Kind : std::uint8_t { Array, Scalar, View };
  Kind kind = Kind::Array;
  Type type = Type::I32;  ///< Of each part, if it is complex.
  bool is_complex = false;
  /// Of a structure, or of an array of records, where each member has the array's own layout.
  std::shared_ptr<const Members> members;
  bool is_structure = false;
  bool transient = false;
  bool may_alias = false;
  std::vector<std::string> shape;
  std::vector<std::string> strides;
  std::vector<std::string> offsets;
  std::string total_size;  ///< For writing.
  Lifetime lifetime = Lifetime::Scope;
  std::string unsupported;  ///< What to refuse if the data is used.
  SourceLocation location;
};

struct Graph {
  std::string name;
  std::map<std::string, Descriptor> data;
  std::map<std::string, std::optional<Type>> symbols;         ///< No type if it is unsupported.
  std::map<std::string, std::vector<std::string>> constants;  ///< Their elements, in row-major order.
  std::map<std::string, Descriptor> constant_data;
  /// The symbols that transitions and loops assign, with the names in their values.
  std::map<std::string, std::set<std::string>> assigned;
  std::map<std::string, std::string> callbacks;  ///< The symbols that stand for Python functions, with their names.
  std::map<std::string, Type> complex_symbols;   ///< With the type of their parts. They are not among `symbols`.
  Assignments member_symbols;                    ///< The symbols that start as a member of a structure, with its path.
  std::set<std::string> control_words;           ///< The names in transitions, conditions and loop heads.
  std::vector<std::string> argument_order;
  // The C++ of the whole file, which only the outermost graph has.
  std::vector<std::string> global_code;
  std::string init_code;
  std::string exit_code;
  /// From DaCe 2.0.0b1 on, a nested graph addresses the outer array itself rather than the subset on its edge.
  bool sees_whole_arrays = false;
  Region region;
};

/// An Error that already says where in the graph it arose.
class PlacedError : public Error {
 public:
  PlacedError(const std::string& place, const SourceLocation& location, const std::string& cause);
};

/// The type that DaCe calls `name`, such as `float64`.
std::optional<Type> dace_type(const std::string& name);
std::string dace_name(Type type);
/// The same for the parts of a complex type: F32 for `complex64`.
std::optional<Type> complex_part_type(const std::string& name);
std::string complex_name(Type part);

/// Null if there is none. An empty path leads to `data` itself.
const Descriptor* find_member(const Descriptor& data, const std::string& path);

/// DaCe's Fortran frontend sets sizes in C++, as `n = a->b->n;`. If the code is nothing else, this notes them in the
/// graph's member_symbols and returns true.
bool read_member_symbols(std::string_view code, Graph& graph);

/// The Python expression in `a` and `b` that combines two values as the conflict resolution `op` does.
std::string resolution_formula(Op op);

struct Document {
  Graph graph;
  Provenance provenance;
};
Document read_document(const nlohmann::json& document);
/// The JSON of DaCe 1.0.2. All blocks must be states.
std::string write_graph(const Graph& graph);

}  // namespace sdfuse::core::dace
