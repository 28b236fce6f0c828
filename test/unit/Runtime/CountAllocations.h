//===- CountAllocations.h - A counting operator new -------------*- C++ -*-===//
//
// One source of a test program may include this.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_TEST_UNIT_RUNTIME_COUNTALLOCATIONS_H
#define NN_MLIR_TEST_UNIT_RUNTIME_COUNTALLOCATIONS_H

#include <cstdint>
#include <cstdlib>

// NOLINTBEGIN(misc-definitions-in-headers): a replacement may not be inline.
// The sanitizers bring their own operator new.
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if !defined(__SANITIZE_ADDRESS__) && !__has_feature(address_sanitizer)
static thread_local int64_t heapAllocations = 0;
void *operator new(size_t bytes) {
  ++heapAllocations;
  return std::malloc(bytes);
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }
#define NN_COUNTS_ALLOCATIONS
#endif
// NOLINTEND(misc-definitions-in-headers)

#endif // NN_MLIR_TEST_UNIT_RUNTIME_COUNTALLOCATIONS_H
