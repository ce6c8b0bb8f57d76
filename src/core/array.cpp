#include "voxray/array.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <utility>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/text.hpp"

namespace voxray {
namespace {

struct TypeInfo {
  std::string_view name;
  Index size;
};

constexpr std::array<TypeInfo, 10> type_info{{{"uint8", 1},
                                              {"int8", 1},
                                              {"uint16", 2},
                                              {"int16", 2},
                                              {"uint32", 4},
                                              {"int32", 4},
                                              {"float16", 2},
                                              {"bfloat16", 2},
                                              {"float32", 4},
                                              {"float64", 8}}};

std::shared_ptr<void> allocate(const Shape& shape, DType dtype) {
  Index bytes = size_of(dtype);
  for (const Index n : shape)
    if (n < 0 || __builtin_mul_overflow(bytes, n, &bytes) || bytes > Index{1} << 60)
      fail<InvalidArgument>("an array cannot have the shape {}", describe(shape));
  // Large arrays ask for huge pages, which are several times cheaper to touch for the first time.
  constexpr Index huge_page = 2 << 20, cache_line = 64;
  const Index alignment = bytes >= 4 * huge_page ? huge_page : cache_line, size = round_up(bytes + 1, alignment);
  // With aligned_alloc, glibc would map fresh pages for each array of a few megabytes, and never reuse them.
  std::size_t room = size + alignment;
  void* memory = std::malloc(room);
  if (!memory) fail<OutOfMemory>("no host memory for an array of {} ({})", describe(shape), describe_bytes(bytes));
  std::shared_ptr<void> owner(memory, std::free);
  std::align(alignment, size, memory, room);
  if (alignment == huge_page) madvise(memory, size, MADV_HUGEPAGE);
  return {std::move(owner), memory};
}

}  // namespace

Index size_of(DType dtype) { return type_info.at(static_cast<std::size_t>(dtype)).size; }

std::string_view name_of(DType dtype) { return type_info.at(static_cast<std::size_t>(dtype)).name; }

Array::Array(const Shape& extent, DType type) : Array(allocate(extent, type), extent, type, {}) {}

Array::Array(std::shared_ptr<void> memory, const Shape& extent, DType type, Place where)
    : ArrayView{memory.get(), type, extent, contiguous_strides(extent), where}, memory_(std::move(memory)) {}

void Array::expect(DType type) const {
  require(type == dtype, "the array holds {}, not {}", name_of(dtype), name_of(type));
}

}  // namespace voxray
