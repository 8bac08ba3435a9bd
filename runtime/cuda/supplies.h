#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>

#include "runtime/cuda/gpu.h"

namespace sdfuse::core {

/// Workspaces and cuBLAS handles on one device, for calls that return while their work still runs on the caller's
/// stream. Each set goes back to the stream that had it last, so calls on different streams stay independent.
class Supplies {
  struct Set;

 public:
  /// One set, for the work that is enqueued during the loan's life.
  class Loan {
   public:
    Loan(Supplies& supplies, void* stream);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    void* workspace(std::size_t bytes);
    void* blas();

   private:
    Supplies& supplies_;
    std::list<Set> set_;  // Just one, so that it moves between lists without allocating.
  };

  /// All programs share them, for as long as one holds them.
  static std::shared_ptr<Supplies> on(int device, bool with_blas);

  Supplies(int device, bool with_blas);
  Supplies(const Supplies&) = delete;
  Supplies& operator=(const Supplies&) = delete;
  ~Supplies();

 private:
  int device_;
  bool with_blas_;
  std::mutex mutex_;
  std::list<Set> idle_;  // The one returned last comes first.
};

}  // namespace sdfuse::core
