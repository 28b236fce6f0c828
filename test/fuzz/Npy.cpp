//===- Npy.cpp - Fuzzes the reader of .npy files --------------------------===//

#include "nn-mlir/Reference/Npy.h"
#include "Fuzz.h"

using namespace nnmlir;

std::vector<std::string> fuzz::seeds() {
  std::vector<std::byte> data(24, std::byte{0x3C});
  std::string plain = printNpy(ElementType::F16, {2, 3, 2}, data);
  std::string fortran = plain, bigEndian = plain;
  fortran.replace(fortran.find("False"), 5, "True ");
  bigEndian.replace(bigEndian.find('<'), 1, ">");
  return {plain, fortran, bigEndian, printNpy(ElementType::I32, {6}, data),
          printNpy(ElementType::F32, {3, 0, 5}, {})};
}

bool fuzz::check(std::string_view input) {
  Result<Array> array = parseNpy(input);
  if (!accepted(array))
    return false;
  // A product that wrapped could match by chance; one in floats cannot.
  double count = 1;
  for (int64_t extent : array->shape)
    count = extent == 0 ? 0 : count * static_cast<double>(extent);
  require(count == static_cast<double>(array->values.size()),
          "an array has as many values as its shape says");
  return true;
}
