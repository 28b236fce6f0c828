//===- Outcome.h - Statuses and handles of the C API in tests ---*- C++ -*-===//

#ifndef NN_MLIR_TEST_UNIT_CAPI_OUTCOME_H
#define NN_MLIR_TEST_UNIT_CAPI_OUTCOME_H

#include "nn-mlir-c/Runtime.h"

#include <filesystem>
#include <gmock/gmock.h>

#define ASSERT_OK(call) ASSERT_EQ(call, NNMLIR_SUCCESS) << nnmlirLastError()
#define EXPECT_REFUSED(call, message)                                          \
  do {                                                                         \
    EXPECT_EQ(call, NNMLIR_REFUSED);                                           \
    EXPECT_THAT(nnmlirLastError(), testing::HasSubstr(message));               \
  } while (false)

template <typename T, void (*Destroy)(T *)>
class Owned {
public:
  Owned() = default;
  Owned(const Owned &) = delete;
  ~Owned() { Destroy(handle); }

  operator T *() const { return handle; }
  /// Destroys what it holds, and gives the place for a new one.
  T **reset() {
    Destroy(handle);
    handle = nullptr;
    return &handle;
  }

private:
  T *handle = nullptr;
};

using OwnedBytes = Owned<NnmlirBytes, nnmlirDestroyBytes>;
using OwnedPackage = Owned<NnmlirPackage, nnmlirDestroyPackage>;
using OwnedDevice = Owned<NnmlirDevice, nnmlirDestroyDevice>;
using OwnedInvoker = Owned<NnmlirInvoker, nnmlirDestroyInvoker>;

inline std::string textOf(const NnmlirBytes *bytes) {
  return {nnmlirBytesData(bytes), nnmlirBytesSize(bytes)};
}

struct ScratchFolder {
  ScratchFolder() { EXPECT_TRUE(mkdtemp(path.data())); }
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  int fileCount() const {
    int count = 0;
    for (auto &entry : std::filesystem::recursive_directory_iterator(path))
      count += entry.is_regular_file();
    return count;
  }

  std::string path = testing::TempDir() + "nn-mlir-XXXXXX";
};

#endif // NN_MLIR_TEST_UNIT_CAPI_OUTCOME_H
