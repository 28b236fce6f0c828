//===- DirectStore.cpp - tile.store straight from registers ---------------===//

#include "DirectStore.h"
#include "ResultWriter.h"

#include <deque>
#include <numeric>

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

/// The registers that an epilogue's tensors may take. The main loop's operands
/// have left about so many.
static constexpr int64_t kSpareRegisters = 32;

namespace {

class DirectStore {
public:
  DirectStore(GpuKernel &kernel, tile::StoreOp op, const ThreadSums &sums,
              AxisRole side, int64_t most, int64_t joinedRows);
  void emit() { operands.empty() ? storeByRows() : storeBehindLoads(); }

private:
  /// The sums of one store, by the indices of its first row and column.
  struct Run {
    size_t i, j;
  };
  void forEachElement(Run run,
                      function_ref<void(int64_t, int64_t)> visit) const;
  ViewAccess::Part locateRow(size_t i) const {
    return writer.locate(GemmM, ownRow, rows[i], kernel.schedule.tileM);
  }
  void store(Run run, const ViewAccess::Part &row, const Bool &rowValid);
  void storeByRows();
  std::vector<Run> orderRuns() const;
  void storeBehindLoads();

  GpuKernel &kernel;
  const ThreadSums &sums;
  ThreadEpilogue epilogue;
  ResultWriter writer;
  int64_t vector;
  SmallVector<int64_t> rows, columns;
  size_t rowStep, columnStep;
  Int ownRow, ownColumn;
  SmallVector<ViewAccess::Part> columnParts;
  std::deque<FusedOperand> operands;
};

} // namespace

DirectStore::DirectStore(GpuKernel &kernel, tile::StoreOp op,
                         const ThreadSums &sums, AxisRole side, int64_t most,
                         int64_t joinedRows)
    : kernel(kernel), sums(sums),
      epilogue(kernel, op, op.getView().getType().getElementType()),
      writer(kernel, op, epilogue),
      vector(std::min(most, writer.vectorAlong(side))),
      rows(llvm::make_first_range(sums.values)),
      columns(llvm::make_first_range(sums.values.begin()->second)),
      rowStep(side == GemmM ? vector : joinedRows),
      columnStep(side == GemmM ? 1 : vector),
      ownRow(kernel.index(op.getRow()) + sums.row),
      ownColumn(kernel.index(op.getColumn()) + sums.column) {
  const Schedule &schedule = kernel.schedule;
  const View &view = writer.access.view;
  std::vector<size_t> axes = view.axesOf(GemmN);
  int64_t run = axes.empty() ? 1
                             : std::gcd(sums.blockColumns,
                                        view.axes[axes.back()].knownMultiple());
  for (size_t j = 0; j < columns.size(); j += columnStep)
    columnParts.push_back(writer.locate(GemmN, ownColumn, columns[j],
                                        schedule.tileN,
                                        run % sums.period == 0 ? run : 1));
  for (Value fused : op.getEpilogueViews())
    operands.emplace_back(
        kernel, fused, FusedOperand::Start{ownRow, schedule.tileM},
        FusedOperand::Start{ownColumn, schedule.tileN}, side, vector);
}

void DirectStore::forEachElement(
    Run run, function_ref<void(int64_t, int64_t)> visit) const {
  for (int64_t row : ArrayRef(rows).slice(run.i, rowStep))
    for (int64_t column : ArrayRef(columns).slice(run.j, columnStep))
      visit(row, column);
}

void DirectStore::store(Run run, const ViewAccess::Part &row,
                        const Bool &rowValid) {
  Values results;
  forEachElement(run, [&](int64_t down, int64_t across) {
    Values elements;
    for (FusedOperand &operand : operands)
      elements.push_back(operand.element(down, across));
    results.push_back(
        epilogue.apply(sums.values.at(down).at(across), elements));
  });
  writer.store(epilogue.pack(results), row, columnParts[run.j / columnStep],
               rowValid);
}

void DirectStore::storeByRows() {
  for (size_t i = 0; i < rows.size(); i += rowStep) {
    ViewAccess::Part row = locateRow(i);
    writer.memory.guard(row.valid, [&](const Bool &unchecked) {
      for (size_t j = 0; j < columns.size(); j += columnStep)
        store({i, j}, row, unchecked);
    });
  }
}

/// Row by row, unless that would hold too much of what only the column decides.
std::vector<DirectStore::Run> DirectStore::orderRuns() const {
  auto held = [&](AxisRole along, AxisRole notAlong, int64_t length) {
    return length * llvm::count_if(operands, [&](const FusedOperand &operand) {
             return operand.varies(along) && !operand.varies(notAlong);
           });
  };
  std::vector<Run> runs;
  for (size_t i = 0; i < rows.size(); i += rowStep)
    for (size_t j = 0; j < columns.size(); j += columnStep)
      runs.push_back({i, j});
  if (held(GemmN, GemmM, std::ssize(columns)) >
      std::max(kSpareRegisters / 2, held(GemmM, GemmN, std::ssize(rows))))
    std::ranges::stable_sort(runs, {}, &Run::j);
  return runs;
}

/// The loads run as far ahead of the stores as the spare registers allow.
void DirectStore::storeBehindLoads() {
  std::vector<Run> runs = orderRuns();
  std::vector<int64_t> registers;
  std::map<size_t, ViewAccess::Part> rowParts;
  int64_t inFlight = 0;
  for (auto [number, run] : llvm::enumerate(runs)) {
    while (registers.size() < runs.size() && inFlight < kSpareRegisters) {
      int64_t taken = 0;
      forEachElement(runs[registers.size()], [&](int64_t row, int64_t column) {
        for (FusedOperand &operand : operands)
          taken += operand.request(row, column);
      });
      registers.push_back(taken);
      inFlight += taken;
    }
    auto [row, isNew] = rowParts.try_emplace(run.i);
    if (isNew)
      row->second = locateRow(run.i);
    store(run, row->second, row->second.valid);
    inFlight -= registers[number];
  }
}

void nnmlir::storeDirect(GpuKernel &kernel, tile::StoreOp op,
                         const ThreadSums &sums, AxisRole side, int64_t vector,
                         int64_t rows) {
  DirectStore(kernel, op, sums, side, vector, rows).emit();
}
