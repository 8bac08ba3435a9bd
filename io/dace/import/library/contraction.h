#pragma once

#include <string>
#include <vector>

#include "io/dace/import/library/site.h"

namespace sdfuse::core::dace::library {

/// A section with one letter for each of its axes, as in einsum.
struct Tensor {
  Section section;
  std::string letters;
};

/// Takes one letter for each dimension or one for each axis.
Tensor labelled(const Section& section, const std::string& letters);

/// Stores the product of the factors, summed over the letters that the result lacks. Uses MatMul nodes where it can.
void contract(const Site& site, const std::vector<Tensor>& factors, const Tensor& result);

}  // namespace sdfuse::core::dace::library
