#pragma once

#include <memory>
#include <string_view>

#include "api/algorithms/engine.h"
#include "sdfuse/algorithms.h"

// What joins the installed interface of the algorithms to their engine.
namespace sdfuse::algorithms {

struct Array::Data : core::arrays::Storage {};

struct Access {
  static Array wrap(core::arrays::Storage storage) {
    return Array(std::make_shared<Array::Data>(Array::Data{std::move(storage)}));
  }
  static Scalar scalar(Array element) { return Scalar(std::move(element)); }
  /// Throws if the array was moved from.
  static core::arrays::StoragePtr storage(const Array& array) {
    if (!array.data_) throw Error("the array was moved from");
    return array.data_;
  }
};

/// Returns `work()`. A core::Error leaves as an Error that names `function`.
template <typename Work>
auto within(std::string_view function, const Work& work) {
  try {
    return work();
  } catch (const core::Error& error) {
    throw Error(std::string(function) + ": " + error.what());
  }
}

}  // namespace sdfuse::algorithms
