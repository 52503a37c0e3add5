// Turns one row of an API's table into a hook: the wrappers that stand in for the driver's
// function, and for an exported function also the symbol and its entry for dlsym. All of it runs on
// the program's own threads.
//
// A row names a function, its type from the vendor's header, and a shape: a struct with
//
//   template <class Real, class... Args> static auto Call(Real real, Args... args);
//   static constexpr auto kNoDriver = ...;  // The result when no library defines the function.
//
// or a plain static Call for one function alone.

#ifndef WEIR_INTERPOSER_HOOK_HOOK_H_
#define WEIR_INTERPOSER_HOOK_HOOK_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "interposer/hook/guest.h"
#include "interposer/hook/lookup.h"

namespace weir {

// Marks this thread as inside a hook. A call can reach weir twice, by preload and as a layer, or
// through another preloaded library; and weir's own driver calls may come back through its exports.
// Hooks only forward while one of these is alive, so each call is captured once.
class InsideHook {
 public:
  explicit InsideHook(bool inside = true) : before_(std::exchange(inside_, inside)) {}
  InsideHook(const InsideHook&) = delete;
  InsideHook& operator=(const InsideHook&) = delete;
  ~InsideHook() { inside_ = before_; }

  static bool Now() { return inside_; }

 private:
  static inline constinit thread_local bool inside_ = false;
  const bool before_;
};

// The profiler's tap for the row of this name, or null if the process is not being profiled. A tap
// takes the row's calls first: `Result tap(Result (*schedule)(Args..., void*), void* real,
// Args...)`.
void* FindTap(const char* name);

template <class Row, class Function = typename Row::Function>
class Hook;

template <class Row, class Result, class... Args>
class Hook<Row, Result (*)(Args...)> {
 public:
  using Real = Result (*)(Args...);

  // Returns a function that captures the call and then makes it through exactly `real`. One name
  // can have several: two platforms, two loaders, or another library's wrapper.
  static void* Wrap(void* real) {
    static constexpr auto kWrappers = []<size_t... kSlot>(std::index_sequence<kSlot...>) {
      return std::array<Real, kSlots>{&InSlot<kSlot>...};
    }(std::make_index_sequence<kSlots>());
    if (real == nullptr || IsOwn(real)) return real;
    for (size_t slot = 0; slot < kSlots; ++slot) {
      void* held = nullptr;
      if (reals_[slot].compare_exchange_strong(held, real) || held == real) {
        return reinterpret_cast<void*>(kWrappers[slot]);
      }
    }
    return real;
  }

  // What the exported symbol runs.
  static Result Linked(Args... args) {
    void* real = linked_.load(std::memory_order_acquire);
    if (real == nullptr) [[unlikely]] {
      real = FindDefinition(Row::kName);
      if (real == nullptr) {
        if constexpr (std::is_pointer_v<Result> || std::is_void_v<Result>) {
          return Result();
        } else {
          return Row::Shape::kNoDriver;
        }
      }
      linked_.store(real, std::memory_order_release);
    }
    return Capture(args..., real);
  }

 private:
  static constexpr size_t kSlots = 6;

  template <size_t kSlot>
  static Result InSlot(Args... args) {
    void* real = reals_[kSlot].load(std::memory_order_acquire);
    // Nearly every program uses only the first slot, so that one has its own copy of the hook.
    if (kSlot == 0 && untapped_.load(std::memory_order_relaxed)) return RunShape(args..., real);
    return Capture(args..., real);
  }

  [[gnu::noinline]] static Result Capture(Args... args, void* function) {
    if (untapped_.load(std::memory_order_relaxed)) [[likely]] {
      return Schedule(args..., function);
    }
    return Tapped(args..., function);
  }

  [[gnu::noinline, gnu::cold]] static Result Tapped(Args... args, void* function) {
    void* tap = tap_.load(std::memory_order_acquire);
    if (tap == nullptr) {
      tap = FindTap(Row::kName);
      tap_.store(tap, std::memory_order_release);
      untapped_.store(tap == nullptr, std::memory_order_relaxed);
    }
    if (tap == nullptr || InsideHook::Now()) return Schedule(args..., function);
    using Tap = Result (*)(decltype(&Schedule), void*, Args...);
    return reinterpret_cast<Tap>(tap)(&Schedule, function, args...);
  }

  [[gnu::noinline]] static Result Schedule(Args... args, void* function) {
    return RunShape(args..., function);
  }

  [[gnu::always_inline]] static Result RunShape(Args... args, void* function) {
    const auto real = reinterpret_cast<Real>(function);
    if (InsideHook::Now() || Inert()) return real(args...);
    const InsideHook inside;
    return Row::Shape::Call(real, args...);
  }

  static inline constinit std::array<std::atomic<void*>, kSlots> reals_{};
  static inline constinit std::atomic<void*> linked_{};
  static inline constinit std::atomic<void*> tap_{};
  static inline constinit std::atomic<bool> untapped_{};
};

}  // namespace weir

// Declares `row_<symbol>`, for Hook<>. The rest of the arguments are the shape.
#define WEIR_ROW(symbol, type, ...)                                \
  struct row_##symbol {                                            \
    using Function = type;                                         \
    using Shape = __VA_ARGS__;                                     \
    [[maybe_unused]] static constexpr const char* kName = #symbol; \
  };

// Exports a row's symbol, and lets dlsym find it.
#define WEIR_EXPORT(symbol)                                                      \
  WEIR_EXPORT_AS(symbol, ".globl", #symbol, &::weir::Hook<row_##symbol>::Linked, \
                 &::weir::Hook<row_##symbol>::Wrap)

// The symbol is a jump, because C++ cannot define a function from its type alone. Its relocation
// keeps the linker from discarding the entry, which nothing else names.
#define WEIR_EXPORT_AS(symbol, binding, name, linked, wrap)                                        \
  [[gnu::used]] static constinit auto* const linked_##symbol asm("weir_linked_" #symbol) = linked; \
  [[gnu::used, gnu::section("weir_exports")]] static constinit ::weir::Export export_##symbol asm( \
      "weir_export_" #symbol){name, wrap};                                                         \
  asm(".pushsection .text\n" binding " " #symbol "\n.type " #symbol ", @function\n" #symbol        \
      ":\n.reloc ., R_X86_64_NONE, weir_export_" #symbol "\nendbr64\njmp *weir_linked_" #symbol    \
      "(%rip)\n.popsection");

#endif  // WEIR_INTERPOSER_HOOK_HOOK_H_
