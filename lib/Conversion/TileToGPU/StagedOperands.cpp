//===- StagedOperands.cpp - An epilogue's tensors on Hopper ---------------===//

#include "StagedOperands.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

Result<tile::ViewOp> nnmlir::findFetchedView(tile::StoreOp op) {
  Result<size_t> number = findFetched(op.getEpilogueViews(), op.getView());
  NN_TRY(number);
  return op.getEpilogueViews()[*number].getDefiningOp<tile::ViewOp>();
}

StagedOperands::StagedOperands(GpuKernel &kernel, tile::StoreOp op,
                               const WarpTile &tile, int64_t spareRegisters)
    : kernel(kernel), b(kernel.b), tile(tile), spareRegisters(spareRegisters) {
  const Int &lane = kernel.lane;
  Int ownRow = lane / 4 * tile.rowOfQuad(1);
  for (Value value : op.getEpilogueViews()) {
    auto add = [&](Route route, const std::pair<Int, Int> &start,
                   int64_t vector, int64_t elementsPerPiece) {
      FusedOperand &loads = operands.emplace_back(
          kernel, value,
          FusedOperand::Start{start.first, kernel.schedule.tileM},
          FusedOperand::Start{start.second, kernel.schedule.tileN},
          route == Route::Chunks ? tile.along : GemmN, vector);
      tensors.push_back({route, &loads});
      registersPerPiece += loads.registersFor(elementsPerPiece);
    };
    auto inSums = [&](const Int &row, const Int &column) {
      return std::pair(tile.firstRow + row, tile.firstColumn + column);
    };
    View view = simplify(viewOf(value));
    constexpr int64_t kChunk = WarpTile::kChunkColumns;
    int64_t perLane = tile.width / 2;
    if (kernel.schedule.fetch && value == findFetchedView(op)->getResult())
      add(Route::Fetched, inSums(0, 0), 1, 0);
    else if (!view.variesAlong(GemmN))
      add(Route::Own, inSums(ownRow, 0), 1, 2 * tile.width / tile.columns);
    else if (tile.run == 2 && !view.variesAlong(GemmM))
      add(Route::Columns, inSums(0, lane % (tile.columns / 2) * 2), 2, 2);
    else if (tile.run == 2 && byteWidth(view.type) == 2 &&
             tile.elementBytes == 2 && vectorWidth(view, tile.along) == kChunk)
      add(Route::Chunks,
          tile.orient(tile.firstLine + lane / tile.across(),
                      tile.firstElement + lane % tile.across() * kChunk),
          kChunk, perLane);
    else
      add(Route::Own, inSums(ownRow, lane % 4 * tile.run), tile.run, perLane);
  }
  if (registersPerPiece > 0)
    requestUpTo(spareRegisters / registersPerPiece);
}

void StagedOperands::requestUpTo(int64_t pieces) {
  for (; requested < std::min(pieces, std::ssize(tile.pieces)); ++requested) {
    auto [row, column] = tile.pieces[requested];
    for (const Tensor &tensor : tensors) {
      FusedOperand &loads = *tensor.loads;
      if (tensor.route == Route::Fetched)
        continue;
      if (tensor.route == Route::Chunks) {
        for (int64_t line = 0; line < kWarpRows; line += tile.down()) {
          auto [i, j] = tile.orient<int64_t>(line, 0);
          loads.request(row + i, column + j);
        }
        continue;
      }
      int64_t width = tensor.route == Route::Own ? tile.width : 2;
      for (int64_t j = 0; j < width; j += 4 * tile.run)
        for (int64_t i : tile.ownRows)
          for (int64_t next = j; next < j + tile.run; ++next) {
            auto [down, across] = tile.sumAt(tile.pieces[requested], i, next);
            loads.request(down, across);
          }
    }
  }
}

void StagedOperands::release(size_t piece) {
  if (registersPerPiece == 0)
    return;
  auto done = static_cast<int64_t>(piece) + 1;
  requestUpTo(done +
              std::max<int64_t>((spareRegisters + done * tile.width / 2) /
                                    registersPerPiece,
                                1));
}

/// With `shared`, another tensor has just been read from the buffer.
void StagedOperands::throughBuffer(Tensor &tensor, const Int &buffer,
                                   bool shared) {
  if (shared)
    tile.synchronize(kernel);
  SwizzledOffset chunk = tile.chunkOfLane(kernel);
  for (int64_t line = 0; line < kWarpRows; line += tile.down()) {
    auto [i, j] = tile.orient<int64_t>(line, 0);
    kernel.storeShared(
        fromWords(b,
                  tensor.loads->loaded(inHand.row + i, inHand.column + j).first,
                  rawType(b, kChunkBytes)),
        chunk.at(buffer, tile.offsetOfLine(line)));
  }
  tile.synchronize(kernel);
  readBuffer(tensor, buffer);
}

/// A lane reads its own words, or one ldmatrix takes 16 columns, as the
/// stmatrix of the results does. So a warp writes only where it has read.
void StagedOperands::readBuffer(Tensor &tensor, const Int &buffer) {
  if (tile.elementBytes == 4) {
    SwizzledOffset own = tile.runOfLane(kernel);
    for (int64_t j = 0; j < tile.width; j += 8)
      for (int64_t row : tile.ownRows)
        tensor.words[{row, j}] = toWords(
            b,
            kernel.loadShared(rawType(b, 8),
                              own.at(buffer, tile.offsetOfLine(row) ^ j * 4)));
    return;
  }
  for (int64_t j = 0; j < tile.width; j += 16) {
    Values blocks = loadMatrices(b, tile.matrixRowOfLane(kernel, buffer, j), 4,
                                 tile.isTransposed());
    for (int64_t block = 0; block < 4; ++block)
      tensor.words[{tile.ownRows[block % 2], j + block / 2 * 8}] = {
          blocks[block]};
  }
  syncWarp(b);
}

void StagedOperands::distribute(size_t piece, const Int &buffer) {
  requestUpTo(static_cast<int64_t>(piece) + 1);
  inHand = tile.pieces[piece];
  for (Tensor &tensor : tensors) {
    tensor.words.clear();
    if (tensor.route == Route::Fetched)
      readBuffer(tensor, buffer);
  }
  for (bool shared = kernel.schedule.fetch; Tensor &tensor : tensors)
    if (tensor.route == Route::Chunks)
      throughBuffer(tensor, buffer, std::exchange(shared, true));
}

Value StagedOperands::throughShuffle(Tensor &tensor, int64_t column) {
  auto [source, place] = tensor.loads->loaded(0, inHand.column + column % 2);
  Values &words = tensor.words[{0, column - place}];
  if (words.empty())
    for (Value word : source)
      words.push_back(NVVM::ShflOp::create(
          b, word.getType(), Int(-1).as(b, 32), word,
          (kernel.lane % 4 + column / 2).as(b, 32), Int(31).as(b, 32),
          NVVM::ShflKind::idx, /*return_value_and_is_valid=*/nullptr));
  return unpackElement(b, words, place, tensor.loads->type);
}

Values StagedOperands::elements(int64_t row, int64_t column) {
  auto [down, across] = tile.sumAt(inHand, row, column);
  return llvm::map_to_vector(tensors, [&](Tensor &tensor) {
    if (tensor.route == Route::Own)
      return tensor.loads->element(down, across);
    if (tensor.route == Route::Columns)
      return throughShuffle(tensor, across - inHand.column);
    return unpackElement(b, tensor.words.at({row, column - column % 2}),
                         column % 2, tensor.loads->type);
  });
}
