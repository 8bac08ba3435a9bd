#pragma once

#include <boost/graph/adjacency_list.hpp>

namespace sdfuse::core {

/// The edges of a Dataflow. Boost.Graph is slow to compile, so only this folder's sources include it.
struct Dag : boost::adjacency_list<boost::setS, boost::vecS, boost::bidirectionalS> {
  using adjacency_list::adjacency_list;
};

}  // namespace sdfuse::core
