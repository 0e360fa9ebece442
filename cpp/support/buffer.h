// Uninitialised, cache-line aligned storage for the hot loops.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace widemargin {

constexpr std::size_t divide_up(std::size_t count, std::size_t unit) {
  return (count + unit - 1) / unit;
}

constexpr std::size_t round_up(std::size_t count, std::size_t unit) {
  return divide_up(count, unit) * unit;
}

template <class T>
class Buffer {
 public:
  // Returns room for `count` elements. Earlier contents are lost if the buffer must grow.
  T* reserve(std::size_t count) {
    if (count > capacity_) {
      release();
      data_.reset(static_cast<T*>(allocate(count * sizeof(T))));
      capacity_ = count;
    }
    return data();
  }

  void release() {
    data_.reset();
    capacity_ = 0;
  }

  T* data() const { return data_.get(); }

 private:
  struct Free {
    void operator()(T* memory) const { std::free(memory); }
  };

  static void* allocate(std::size_t bytes) {
    constexpr std::size_t kHugePage = std::size_t{2} << 20;
    const std::size_t alignment = bytes >= kHugePage ? kHugePage : 64;
    void* memory = std::aligned_alloc(alignment, round_up(bytes, alignment));
    if (memory == nullptr) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    // Faulting in small pages costs more than computing the kernel values that fill them.
    if (alignment == kHugePage) madvise(memory, round_up(bytes, alignment), MADV_HUGEPAGE);
#endif
    return memory;
  }

  std::unique_ptr<T, Free> data_;
  std::size_t capacity_ = 0;
};

}  // namespace widemargin
