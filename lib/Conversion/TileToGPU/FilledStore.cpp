//===- FilledStore.cpp - A staged piece with its lines of zeros -----------===//

#include "FilledStore.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace nnmlir;

static constexpr int64_t kSectorElements = 16;
/// The lines whose sums are in registers at once.
static constexpr int64_t kLinesAtOnce = 8;

void nnmlir::storeFilledLines(GpuKernel &kernel, tile::StoreOp op,
                              const ThreadEpilogue &epilogue,
                              const FilledLines &lines, const WarpTile &tile,
                              const WarpTile::Piece &piece, const Int &buffer) {
  Emitter &b = kernel.b;
  ResultWriter writer(kernel, op, epilogue, lines.filled);
  int64_t length = lines.sums * lines.across, period = length * lines.down,
          count = lines.vector / lines.filled.spread,
          tileLines =
              tile.orient(kernel.schedule.tileM, kernel.schedule.tileN).first;
  std::pair shift = tile.orient(piece.row, piece.column);
  auto positionOf = [&](const Int &sum) {
    return sum * lines.across + sum / lines.sums * (period - length);
  };
  Int first = tile.firstElement + shift.second, begin = positionOf(first),
      end = positionOf(first + tile.width);
  Value blanks = writer.blanks(count);

  auto storePass = [&](const Int &pass) {
    Int position = pass + kernel.lane * lines.vector, rest = position % period;
    ViewAccess::Part part = writer.access.locate(tile.along, position, 0, 0);
    part.valid = part.valid & within(position - begin, end - begin);
    Bool hasSums = less(rest, length);
    if (lines.vector < lines.across)
      hasSums = hasSums & equal(rest % lines.across, 0);
    Int column =
        (position / period * lines.sums + rest / lines.across - first) &
        (tile.width - count);
    ifThen(b, part.valid, [&] {
      part.valid = true;
      for (int64_t i = 0; i < kWarpRows; i += kLinesAtOnce) {
        Values chunks;
        for (int64_t line = i; line < i + kLinesAtOnce; ++line)
          chunks.push_back(arith::SelectOp::create(
              b, hasSums.value(b),
              kernel.loadShared(rawType(b, count * 2),
                                buffer +
                                    (column * 2 ^ tile.offsetOfLine(line))),
              blanks));
        for (int64_t line = 0; line < kLinesAtOnce; ++line) {
          ViewAccess::Part row =
              writer.access.locate(tile.lineSide(), tile.firstLine,
                                   shift.first + i + line, tileLines);
          writer.store(chunks[line], row, part, row.valid);
        }
      }
    });
  };
  forEach(b, begin & -kSectorElements, end, 32 * lines.vector, storePass);
}
