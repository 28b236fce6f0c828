//===- ThreadCopy.cpp - tile.copy by the threads --------------------------===//

#include "ThreadCopy.h"
#include "Utils/Words.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace nnmlir;

ThreadCopy::ThreadCopy(GpuKernel &kernel, tile::CopyOp op, const View &view,
                       AxisRole role, const SidePlan &side)
    : kernel(kernel), access(kernel, op.getView(), side.loadedView(view)),
      taps(access, role), plan(side.copy), strips(side.strips),
      bytes(byteWidth(view.type)), tileBytes(side.bytes / plan.tiles),
      tapRole(otherSide(role)), loadRows(plan.rowsPerLoad()),
      loadColumns(plan.alongK ? plan.vector : 1),
      offsetOfPlace(side.placeOfRow.inverse().then(side.offsetOfRow)),
      offsetOfColumn(side.offsetOfColumn),
      ownColumn(kernel.ofThread(plan.columnOfThread)) {
  BitMap offsetOfThread = plan.writtenRowOfThread().then(offsetOfPlace);
  for (auto [offset, column] :
       llvm::zip(offsetOfThread.images, plan.columnOfThread.images))
    offset ^= offsetOfColumn(column);
  if (plan.byWave)
    std::fill_n(offsetOfThread.images.begin(), log2Exact(kernel.chip.waveSize),
                0);
  shared = kernel.swizzledOfThread(offsetOfThread);
  if (plan.reversalOfThread.mask() != 0)
    reversal = kernel.ofThread(plan.reversalOfThread);

  int64_t tileRows = side.loadedRows;
  Int rowInTile = kernel.ofThread(plan.rowOfThread),
      ownRow = kernel.index(op.getRow()) / (side.phases * plan.stripTaps) *
                   side.rowStep() +
               rowInTile;
  for (size_t i = 0; i < plan.rows.size(); i += loadRows) {
    bool inMargin = plan.rows[i] >= tileRows;
    ViewAccess::Part &row = rows.emplace_back(
        access.locate(role, ownRow, plan.rows[i], inMargin ? 0 : tileRows));
    if (inMargin)
      row.valid = row.valid & within(rowInTile + (plan.rows[i] - tileRows),
                                     side.marginRows());
  }
  if (GlobalMemory::usesBuffer(kernel) && !taps.empty())
    for (ViewAccess::Part &row : rows) {
      masks.push_back(taps.ofRow(row));
      // Past the last row, an offset could wrap once it is put out of range.
      row.offset = {select(row.valid, row.offset.total(), 0)};
    }
}

ThreadCopy::Column ThreadCopy::locateColumn(const Int &start, int64_t shift,
                                            bool isUniform) const {
  constexpr AxisRole kRole = AxisRole::GemmK;
  Column column{access.locate(kRole, start, shift, 0)};
  if (!GlobalMemory::usesBuffer(kernel)) {
    if (strips)
      column.pixel = (start + shift) % strips->paddedPixels();
    return column;
  }
  // This changes no valid column, but with fewer bits LLVM divides in fewer
  // instructions. It also multiplies without v_mad_u64_u32, whose unused half
  // can be a load's register, and so wait for that load.
  std::optional<int64_t> length = access.length(kRole).constant();
  auto shorten = [&](const Int &value) {
    if (!length || isUniform)
      return value;
    return value & static_cast<int64_t>(
                       std::bit_ceil(static_cast<uint64_t>(*length)) - 1);
  };
  Int position = shorten(start + shift);
  if (access.view.axesOf(kRole).size() > 1)
    column.offset = {access.offsetOf(kRole, position)};
  else if (!isPowerOfTwo(innerStride(access.view, kRole)))
    column.offset = access.locate(kRole, shorten(start), shift, 0).offset;
  column.shifts = taps.ofColumn(position);
  if (strips)
    column.pixel = position % strips->paddedPixels();
  return column;
}

Bool ThreadCopy::stepsBack(const Column &column) const {
  return strips->overlap == 0
             ? Bool(false)
             : equal(column.pixel, strips->paddedPixels() - plan.run);
}

Int ThreadCopy::keptBits(const Int &k) const {
  Column column = locateColumn(k + ownColumn, 0, /*isUniform=*/false);
  return narrow(select(stepsBack(column), 0, -1));
}

SmallVector<ThreadCopy::Column, 4> ThreadCopy::locateStrip(Column first) const {
  Int back = select(stepsBack(first), strips->overlap, 0);
  first.pixel = first.pixel - back;
  first.offset.variable =
      first.offset.variable - back * (strips->stride * strips->spacing * bytes);
  SmallVector<Column, 4> columns;
  for (const Strips::Load &load : plan.stripLoads) {
    Column &column = columns.emplace_back(first);
    column.offset.constant += load.start * strips->spacing * bytes;
    if (!load.isInside)
      column.valid =
          column.valid &
          within(first.pixel * strips->stride + load.start, strips->line);
  }
  return columns;
}

Int ThreadCopy::sharedOffset(const Int &buffer, size_t i, size_t j) const {
  return shared.at(buffer, offsetOfPlace(plan.rows[i]) ^
                               offsetOfColumn(plan.columns[j]));
}

void ThreadCopy::forEachLoad(const Int &k, int64_t tile, Visitor visit) const {
  // Where a step never leaves the innermost axis, the threads share all that
  // changes from step to step. Otherwise each locates its own columns.
  std::optional<Int> stepBytes =
      strips ? std::nullopt : access.evenStepBytes(kernel.schedule.tapK());
  Column step = stepBytes ? locateColumn(k, 0, /*isUniform=*/true) : Column();
  if (plan.tiles > 1)
    step.offset = step.offset + ByteOffset::of(access.offsetOf(tapRole, tile));
  GlobalMemory memory(access, /*written=*/false, step);
  // If no row's offset can be out of range, a column's says whether it is
  // valid.
  bool columnsSuffice =
      GlobalMemory::usesBuffer(kernel) &&
      (!masks.empty() || llvm::all_of(rows, [](const ViewAccess::Part &row) {
        return row.valid.is(true);
      }));
  auto locate = [&](size_t j) {
    return stepBytes ? Column{{ByteOffset{ownColumn * *stepBytes} +
                                   ByteOffset::of(*stepBytes * plan.columns[j]),
                               true, step.indices},
                              step.shifts}
                     : locateColumn(k + ownColumn, plan.columns[j],
                                    /*isUniform=*/false);
  };
  for (size_t j = 0; j < plan.columns.size();
       j += strips ? plan.run : plan.together * loadColumns) {
    SmallVector<Column, 4> columns;
    for (int64_t n = 0; n < plan.together; ++n)
      columns.push_back(locate(j + n * loadColumns));
    if (strips)
      columns = locateStrip(columns[0]);
    for (Column &column : columns)
      if (columnsSuffice && !column.valid.is(true))
        column.offset = {select(std::exchange(column.valid, true),
                                column.offset.total(),
                                GlobalMemory::kOutOfRange)};
    for (auto [i, row] : llvm::enumerate(rows))
      for (auto [n, column] : llvm::enumerate(columns)) {
        GlobalMemory::Place place{row.offset + column.offset};
        if (masks.empty()) {
          place.steady = row.valid;
          place.varying = column.valid & access.meet(row, column);
        } else {
          place.outside = TapMask::meet(masks[i], column.shifts);
        }
        visit(memory, place, i * loadRows, strips ? n : j + n * loadColumns);
      }
  }
}

Value ThreadCopy::load(const GlobalMemory &memory,
                       const GlobalMemory::Place &place, size_t j) const {
  if (!strips)
    return memory.load(plan.vector * bytes, place);
  return memory.load(plan.stripLoads[j].length * loadRows * bytes, place,
                     /*alignmentBytes=*/loadRows * bytes);
}

Values ThreadCopy::load(const Int &k) const {
  Values loaded;
  for (int64_t tile = 0; tile < plan.tiles; ++tile)
    forEachLoad(k, tile,
                [&](const GlobalMemory &memory,
                    const GlobalMemory::Place &place, size_t,
                    size_t j) { loaded.push_back(load(memory, place, j)); });
  if (strips && strips->overlap > 0)
    loaded.push_back(keptBits(k).as(kernel.b, 32));
  return loaded;
}

/// The part of a load's words that belongs to a row.
Piece ThreadCopy::pieceOf(ValueRange words, size_t i) const {
  int64_t offset = static_cast<int64_t>(i) % loadRows * bytes,
          end = offset + loadColumns * bytes;
  return {words, offset, end == plan.vector * bytes || end % 4 == 0};
}

void ThreadCopy::writeRun(ValueRange words, const Int &buffer, size_t i,
                          size_t j) const {
  Value run = fromWords(kernel.b, words, rawType(kernel.b, plan.run * bytes));
  kernel.storeShared(run, sharedOffset(buffer, i, j));
}

void ThreadCopy::writeStrip(ValueRange loaded, const Int &kept,
                            const Int &buffer, size_t i) const {
  auto words = llvm::map_to_vector(
      loaded, [&](Value value) { return toWords(kernel.b, value); });
  for (int64_t tap = 0; tap < strips->taps; ++tap) {
    SmallVector<Piece> pieces;
    for (int64_t pixel = 0; pixel < plan.run; ++pixel) {
      int64_t index = strips->indexOf(pixel, tap);
      auto load = std::prev(std::ranges::upper_bound(plan.stripLoads, index, {},
                                                     &Strips::Load::start));
      int64_t offset =
                  (index - load->start + static_cast<int64_t>(i) % loadRows) *
                  bytes,
              end = offset + bytes;
      pieces.push_back(
          {words[load - plan.stripLoads.begin()], offset,
           end == load->length * loadRows * bytes || end % 4 == 0});
    }
    Values strip = strips->isPlain() ? words[0] : join(kernel.b, pieces, bytes);
    for (int64_t word = 0; 4 * word < strips->overlap * bytes; ++word) {
      int64_t sharedBits = 8 * (strips->overlap * bytes - 4 * word);
      Int mask = sharedBits < 32 ? kept | -(int64_t{1} << sharedBits) : kept;
      strip[word] = (Int(kernel.b, strip[word]) & mask).as(kernel.b, 32);
    }
    kernel.storeShared(
        fromWords(kernel.b, strip, rawType(kernel.b, plan.run * bytes)),
        shared.at(buffer, offsetOfPlace(plan.rows[i] + tap * plan.rowCount *
                                                           plan.threadsDown)));
  }
}

void ThreadCopy::write(ValueRange loaded, const Int &buffer) const {
  auto words = llvm::map_to_vector(
      loaded, [&](Value value) { return toWords(kernel.b, value); });
  auto loadOf = [&](size_t i, size_t j) {
    return j / loadColumns * rows.size() + i / loadRows;
  };
  if (plan.byColumns) {
    for (size_t i = 0; i < plan.rows.size(); i += loadRows)
      for (size_t j = 0; j < plan.columns.size(); ++j)
        kernel.storeShared(plan.alongK ? words[loadOf(i, j)][j % loadColumns]
                                       : loaded[loadOf(i, j)],
                           sharedOffset(buffer, i, j));
    return;
  }
  for (size_t i = 0; i < plan.rows.size(); ++i)
    for (size_t j = 0; j < plan.columns.size(); j += plan.run) {
      SmallVector<Piece> pieces;
      for (size_t column = j; column < j + plan.run; column += loadColumns)
        pieces.push_back(pieceOf(words[loadOf(i, column)], i));
      writeRun(join(kernel.b, pieces, loadColumns * bytes), buffer, i, j);
    }
}

void ThreadCopy::refillStrips(Values &loaded, const Int &k, const Int &buffer,
                              function_ref<void()> pause) const {
  size_t count = plan.stripLoads.size();
  Int kept = -1;
  if (strips->overlap > 0)
    kept = Int(kernel.b,
               std::exchange(loaded.back(), keptBits(k).as(kernel.b, 32)));
  forEachLoad(k, 0,
              [&](const GlobalMemory &memory, const GlobalMemory::Place &place,
                  size_t i, size_t j) {
                size_t first = i / loadRows * count;
                for (size_t row = i; row < i + loadRows && j == 0; ++row)
                  writeStrip(ArrayRef(loaded).slice(first, count), kept, buffer,
                             row);
                loaded[first + j] = load(memory, place, j);
                if (j + 1 == count)
                  pause();
              });
}

/// Joins the lower halves of two words, or where `upper` is 1, their upper
/// ones.
static Value pickHalves(Emitter &b, Value first, Value second,
                        const Int &upper) {
  Int bytes = upper * 0x02020202 + 0x05040100;
  return LLVM::CallIntrinsicOp::create(
             b, b.getI32Type(), b.getStringAttr("llvm.amdgcn.perm"),
             ValueRange{second, first, bytes.as(b, 32)})
      .getResult(0);
}

void ThreadCopy::refill(Values &loaded, const Int &k, const Int &buffer,
                        function_ref<void()> pause) const {
  if (strips)
    return refillStrips(loaded, k, buffer, pause);
  // Packing frees the loads' registers, so the writes can come after the next
  // loads, and each in a place of its own.
  bool packs = loadColumns * bytes < 4 && plan.together > 1;
  size_t span = plan.together * loadColumns;
  Value *next = loaded.begin();
  // Per row, the words of its next write.
  SmallVector<Values> pending(plan.rows.size());
  auto take = [&](size_t first) {
    auto words =
        llvm::map_to_vector(ArrayRef(next, plan.together), [&](Value value) {
          return toWords(kernel.b, value);
        });
    for (size_t i = first; i < first + loadRows; ++i) {
      if (reversal) {
        pending[i].push_back(
            pickHalves(kernel.b, words[0][0], words[1][0],
                       *reversal ^ static_cast<int64_t>(i - first)));
        continue;
      }
      auto pieces = llvm::map_to_vector(
          words, [&](const Values &ofLoad) { return pieceOf(ofLoad, i); });
      llvm::append_range(pending[i],
                         join(kernel.b, pieces, loadColumns * bytes));
    }
  };
  for (int64_t tile = 0; tile < plan.tiles; ++tile) {
    auto flush = [&](size_t first, size_t end) {
      for (size_t i = first; i < first + loadRows && end % plan.run == 0; ++i) {
        writeRun(std::exchange(pending[i], {}), buffer + tile * tileBytes, i,
                 end - plan.run);
        if (packs)
          pause();
      }
    };
    forEachLoad(k, tile,
                [&](const GlobalMemory &memory,
                    const GlobalMemory::Place &place, size_t i, size_t j) {
                  if (j % span == 0)
                    take(i);
                  if (j % span == 0 && !packs)
                    flush(i, j + span);
                  *next++ = load(memory, place, j);
                  if ((j + loadColumns) % span != 0)
                    return;
                  pause();
                  if (packs)
                    flush(i, j + loadColumns);
                });
  }
}

void ThreadCopy::copyAsync(const Int &k, const Int &buffer) const {
  for (int64_t tile = 0; tile < plan.tiles; ++tile)
    forEachLoad(k, tile,
                [&](const GlobalMemory &memory,
                    const GlobalMemory::Place &place, size_t i, size_t j) {
                  memory.copyAsync(kernel.sharedPointer(sharedOffset(
                                       buffer + tile * tileBytes, i, j)),
                                   plan.vector * bytes, place);
                });
}
