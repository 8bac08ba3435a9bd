#include <fmt/core.h>

#include "api/algorithms/access.h"

namespace sdfuse::algorithms {
namespace {

using core::arrays::Engine;
using core::arrays::Storage;

constexpr std::int64_t kMostElements = std::int64_t{1} << 48;  // Keeps every byte count far from overflowing.

Array make(const std::shared_ptr<Engine>& engine, Storage::Kind kind, Type type, std::int64_t size,
           const void* host = nullptr) {
  Storage storage{engine, kind, static_cast<core::Type>(type), size, static_cast<std::byte*>(const_cast<void*>(host))};
  if (type != Type::F32 && type != Type::F64 && type != Type::U32) {
    throw Error(fmt::format("an array holds f32, f64 or u32, not {}", name_of(storage.type)));
  }
  if (size < 0 || size > kMostElements) throw Error(fmt::format("an array cannot have {} elements", size));
  if (storage.is_view() && size > 0) {
    if (host == nullptr) throw Error("view: the pointer is null");
    if (reinterpret_cast<std::uintptr_t>(host) % static_cast<std::uintptr_t>(size_of(storage.type)) != 0) {
      throw Error(fmt::format("view: the pointer is not aligned for {}", name_of(storage.type)));
    }
  }
  return Access::wrap(std::move(storage));
}

}  // namespace

struct Context::Data {
  explicit Data(const Settings& settings) : engine(std::make_shared<Engine>(settings)) {}
  Data(const Data&) = delete;
  Data& operator=(const Data&) = delete;
  // Recorded calls hold arrays, and those the engine.
  ~Data() { engine->discard_all(); }

  static const std::shared_ptr<Engine>& engine_of(Context& context) {
    if (!context.data_) throw Error("the context was moved from");
    return context.data_->engine;
  }

  std::shared_ptr<Engine> engine;
};

Context::Context(const Settings& settings)
    : data_(within("context", [&] { return std::make_unique<Data>(settings); })) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

Array Context::array(Type type, std::int64_t size) {
  return make(Data::engine_of(*this), Storage::Kind::Resident, type, size);
}

Array Context::scratch(Type type, std::int64_t size) {
  return make(Data::engine_of(*this), Storage::Kind::Scratch, type, size);
}

Array Context::view(void* data, Type type, std::int64_t size) {
  return make(Data::engine_of(*this), Storage::Kind::View, type, size, data);
}

Array Context::view(const void* data, Type type, std::int64_t size) {
  return make(Data::engine_of(*this), Storage::Kind::ConstView, type, size, data);
}

void Context::begin() { Data::engine_of(*this)->begin(); }

Plan Context::submit() {
  return within("submit", [&] { return Data::engine_of(*this)->submit(); });
}

void Context::discard() {
  within("discard", [&] { Data::engine_of(*this)->discard(); });
}

}  // namespace sdfuse::algorithms
