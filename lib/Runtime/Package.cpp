//===- Package.cpp - Checks that a package fits together ------------------===//

#include "nn-mlir/Runtime/Package.h"

#include "Arguments.h"

#include <algorithm>
#include <bit>

namespace nnmlir {
namespace {

constexpr int64_t kMaxBlockThreads = 1024;

bool isKnown(ElementType type) { return type <= ElementType::F8E5M2FNUZ; }

Status check(const TensorSpec &tensor) {
  if (!isKnown(tensor.type))
    return refused("its element type is unknown");
  if (tensor.strides.size() != tensor.shape.size())
    return refused("it has ", tensor.shape.size(), " extents but ",
                   tensor.strides.size(), " strides");
  for (int64_t extent : tensor.shape)
    if (extent < 0 && extent != kDynamic)
      return refused("it has the extent ", extent);
  if (tensor.alignmentBytes < 1 ||
      !std::has_single_bit(static_cast<uint64_t>(tensor.alignmentBytes)))
    return refused("its alignment (", tensor.alignmentBytes,
                   ") is not a power of two");
  return {};
}

Status check(const BufferArgument &buffer, const Package &package) {
  if (buffer.tensor != BufferArgument::kWorkspace &&
      static_cast<size_t>(buffer.tensor) >= package.tensors.size())
    return refused("an argument names tensor ", buffer.tensor, " of ",
                   package.tensors.size());
  return {};
}

Status check(const ScalarArgument &scalar, const Package &) {
  if (scalar.bytes != 4 && scalar.bytes != 8)
    return refused("expected a scalar of 4 or 8 bytes, but it has ",
                   scalar.bytes);
  return {};
}

Status check(const TensorMapArgument &map, const Package &package) {
  NN_TRY(check(map.buffer, package));
  if (!isKnown(map.type))
    return refused("a tensor map's element type is unknown");
  bool im2col = !map.lowerCorner.empty();
  size_t rank = map.extents.size();
  if (rank < (im2col ? 3 : 1) || rank > TensorMap::kMaxRank)
    return refused("a tensor map has rank ", rank);

  size_t corners = im2col ? rank - 2 : 0;
  const struct {
    const char *what;
    size_t count, expected;
  } lists[] = {{"strides", map.strideBytes.size(), rank - 1},
               {"element steps", map.elementSteps.size(), rank},
               {"box extents", map.box.size(), im2col ? 2 : rank},
               {"lower corners", map.lowerCorner.size(), corners},
               {"upper corners", map.upperCorner.size(), corners}};
  for (const auto &list : lists)
    if (list.count != list.expected)
      return refused("expected ", list.expected, " ", list.what,
                     " in a tensor map of rank ", rank, ", but it has ",
                     list.count);

  constexpr std::array kSwizzles = {0, 32, 64, 128};
  if (std::ranges::count(kSwizzles, map.swizzleBytes) == 0)
    return refused("a tensor map has a swizzle of ", map.swizzleBytes,
                   " bytes");
  return {};
}

Status check(const KernelLaunch &launch, const Package &package) {
  int64_t threads = 1;
  for (int32_t extent : launch.block) {
    threads *= extent;
    if (threads < 1 || threads > kMaxBlockThreads)
      return refused("expected a workgroup of 1 to ", kMaxBlockThreads,
                     " threads");
  }
  if (launch.staticSharedBytes < 0 || launch.dynamicSharedBytes < 0)
    return refused("its shared memory is negative");

  ArgumentLayout layout;
  for (const KernelArgument &argument : launch.arguments) {
    NN_TRY(std::visit([&](const auto &kind) { return check(kind, package); },
                      argument));
    layout.append(argument);
  }
  if (layout.bytes() > kMaxArgumentBytes)
    return refused("its arguments take ", layout.bytes(),
                   " bytes, but the limit is ", kMaxArgumentBytes);
  return {};
}

} // namespace

Status validate(const Package &package) {
  if (package.tensors.size() > kMaxTensors)
    return refused("malformed kernel package: it has ", package.tensors.size(),
                   " tensors, but the limit is ", kMaxTensors);
  for (const TensorSpec &tensor : package.tensors)
    if (Status status = check(tensor); !status)
      return refused("malformed kernel package: tensor '", tensor.name,
                     "': ", status.error().message);
  for (const KernelLaunch &launch : package.launches)
    if (Status status = check(launch, package); !status)
      return refused("malformed kernel package: kernel '", launch.name,
                     "': ", status.error().message);
  return {};
}

} // namespace nnmlir
