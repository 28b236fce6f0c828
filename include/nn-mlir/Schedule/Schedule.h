//===- Schedule.h - Every choice that shapes a kernel -----------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_SCHEDULE_H
#define NN_MLIR_SCHEDULE_SCHEDULE_H

#include "nn-mlir/Support/Result.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nnmlir {

/// How operand tiles reach shared memory. Each has a pipeline of its own.
enum class CopyMethod : uint8_t {
  /// Threads prefetch into registers, and write to one of two buffers.
  Registers,
  /// Threads issue cp.async into a ring of buffers.
  Async,
  /// A producer warp issues TMA loads for warpgroups that run wgmma.
  Tma,
};

/// How sums reach the result.
enum class StoreMethod : uint8_t {
  /// Each thread stores what it holds.
  Direct,
  /// Each warp regroups its sums in shared memory, then stores whole rows.
  Staged,
  /// The same, with TMA storing the rows.
  Tma,
  /// Each warp lays out whole planes in shared memory, which TMA copies at
  /// once.
  Planes,
  /// With picks, a fourth warpgroup stores the tile from rows of shared memory.
  Rows,
  /// Each warp lays out its rows as they lie in the result, and stores whole
  /// sectors of memory.
  Sectors,
  /// With a window, the team lays out a tile that has all the taps of its
  /// channels, and stores one run for each filter.
  Filters,
};

/// One of a GEMM's two operands, after any swap.
enum class Factor : uint8_t { None, A, B };

inline constexpr int64_t kMaxTile = 1024, kMaxSplits = 4096, kMaxHalo = 32,
                         kMaxStages = 16, kMaxPackedGroups = 64;

/// The text form is a comma-separated list of the fields, such as
/// "mma=wgmma_f16,tile=128x128x64,waves=1x1,stages=6,copy=tma,teams=2". Fields
/// after `waves` may be left out when they have the value given here.
struct Schedule {
  /// `mma`: the name of one of the chip's instructions.
  std::string instruction;
  /// `tile`: what one team computes per step.
  int64_t tileM = 0, tileN = 0, tileK = 0;
  /// `waves`: how a team's waves (for wgmma, warpgroups) divide its tile.
  int64_t wavesM = 1, wavesN = 1;
  /// `stages`: operand buffers in shared memory.
  int64_t stages = 2;
  /// `copy`: registers, async or tma.
  CopyMethod copy = CopyMethod::Registers;
  /// `store`: direct, staged, tma, planes, rows, sectors or filters.
  StoreMethod store = StoreMethod::Direct;
  /// `teams`: with 2, the teams take alternate tiles, so that one stores while
  /// the other multiplies.
  int64_t teams = 1;
  /// `gather`: with 1 and copy=tma, two warpgroups load any operand that TMA
  /// cannot.
  int64_t gather = 0;
  /// `pack`: with 1, a small kernel first copies the filter to the workspace,
  /// with its channels innermost. With 2, it also widens fp8 to f16, as the
  /// threads that multiply then do with the image.
  int64_t pack = 0;
  /// `halo`: above 1, with copy=tma or on AMD's matrix cores, a step takes this
  /// many taps of the filter, which share one tile of the image. `tileK` counts
  /// them all.
  int64_t halo = 1;
  /// `groups`: above 1, this many groups share each tile. With copy=tma, that
  /// needs `merge`.
  int64_t groups = 1;
  /// `swap`: 1 exchanges A and B before the other fields apply.
  int64_t swap = 0;
  /// `splits`: above 1, the reduction is cut into that many parts, whose sums
  /// go to a workspace. A second kernel adds them in a fixed order.
  int64_t splits = 1;
  /// `index`: 32 or 64, the width of index arithmetic.
  int64_t indexBits = 32;

  /// `block`: per axis of the GEMM, how much one thread takes. It asks for a
  /// direct kernel, which has no fields but this, `threads`, `sharers`,
  /// `slab`, `slide`, `stages`, `splits` and `index`. With `mma`, it is a
  /// workgroup's tile of bands, and goes with `threads`, `fetch`, `parts`,
  /// `splits` and `index`.
  std::vector<int64_t> block;
  /// `tail`: above 0, `splits` applies only to this many values at the end of
  /// the GEMM's tailAxis. The rest comes first, in a kernel of its own.
  int64_t tail = 0;
  /// `resident`: a or b, with copy=tma, stays in shared memory from tile to
  /// tile.
  Factor resident = Factor::None;
  /// `multicast`: a or b, with copy=tma, is loaded once for two workgroups.
  Factor multicast = Factor::None;
  /// `threads`: with a `block`, those of a workgroup: 64, 128 or 256, or
  /// for bands 512.
  int64_t threads = 256;
  /// `queue`: with 1 and copy=tma, workgroups draw their tiles from a counter,
  /// which a small kernel clears first.
  int64_t queue = 0;
  /// `fetch`: with 1 and store=tma, TMA loads a residual into the buffers from
  /// which it will store the result. With bands, threads do.
  int64_t fetch = 0;
  /// `ahead`: with 1 and copy=tma, the workgroups that share a tile of the
  /// larger operand take turns to bring its steps into the L2 cache early.
  int64_t ahead = 0;
  /// `sharers`: with a `block`, so many threads of a workgroup take turns at
  /// its reduction, and add their sums in shared memory.
  int64_t sharers = 1;
  /// `async`: with 1 and `gather`, threads use cp.async for any operand that
  /// has aligned runs of 4 bytes or more.
  int64_t async = 0;
  /// `taps`: above 1, with copy=tma or on AMD's matrix cores, so many
  /// taps of a weight gradient share each load of the image.
  int64_t taps = 1;
  /// `fill`: with 1, the residues of a stride that have no taps get no tiles.
  /// The others write their zeros.
  int64_t fill = 0;
  /// `mirror`: with 1, a tail exchanges M and N of the tile and of the waves.
  int64_t mirror = 0;
  /// `slide`: above 0, the axis, counted from 1, along which a thread walks its
  /// `block` in a loop. Loads then run `stages` - 1 steps ahead.
  int64_t slide = 0;
  /// `phases`: above 1, so many residues of a data gradient's stride along a
  /// line share each tile. `halo` counts the taps of them all. With `picks`, it
  /// is those of all the strides, and `halo` counts the taps of one.
  int64_t phases = 1;
  /// `window`: with 1 and `swap`, a weight gradient's image stays in shared
  /// memory as it lies in its planes, and reaches wgmma through registers.
  /// With 2, those planes are loaded whole. With 3, a tile also has only the
  /// even or only the odd filters.
  int64_t window = 0;
  /// `parts`: with `mma` and a `block`, so many workgroups have the same
  /// channels, and take turns at their tiles. A weight gradient has `splits`
  /// for that.
  int64_t parts = 1;
  /// `picks`: above 0, with copy=tma, so many buffers hold the image as it lies
  /// in its planes, and it reaches wgmma through registers. `halo` counts all
  /// the taps.
  int64_t picks = 0;
  /// `slab`: above 0, with a `block`, a workgroup has the planes of so many
  /// groups in shared memory.
  int64_t slab = 0;
  /// `diagonals`: above 0, with `mma` and a `block`, a depthwise layer is a
  /// product with diagonal matrices in place of bands. A warp has so many sets
  /// of 128 results, `stages` counts rows, and `threads` follows from the
  /// block.
  int64_t diagonals = 0;
  /// `merge`: with 1, the block-diagonal filter of the `groups` lies in the
  /// workspace, and the other fields apply to them as one group.
  int64_t merge = 0;
  /// `strip`: above 1, on AMD's matrix cores, a thread takes so many values of
  /// the reduction's innermost axis from each operand, whatever their
  /// alignment. They need not divide that axis.
  int64_t strip = 1;
  /// `stack`: above 0, with `mma` and a `block`, planes stay in shared memory
  /// as they lie in NCHW, and a wave takes so many of their columns. Loads run
  /// `stages` - 1 tiles ahead, and `threads` follows from the block.
  int64_t stack = 0;
  /// `deal`: with 1, the `splits` take the reduction's steps in turn. Otherwise
  /// each takes one run of them.
  int64_t deal = 0;
  /// `pin`: a tile has one pixel along so many padded axes, the outermost
  /// first, and only the taps that meet the image there.
  int64_t pin = 0;
  /// `run`: with `picks`, the neighbouring pixels that a thread takes.
  int64_t run = 1;

  bool isDirect() const { return !block.empty(); }
  /// Whether the block is a workgroup's tile of bands, diagonals or stacks.
  bool hasMatrixBlock() const { return isDirect() && !instruction.empty(); }
  bool slidesAlong(size_t axis) const {
    return slide == static_cast<int64_t>(axis) + 1;
  }
  /// How much of an axis the straight code of a direct kernel takes.
  int64_t unrolled(size_t axis) const {
    return axis < block.size() && !slidesAlong(axis) ? block[axis] : 1;
  }
  /// Whether the GEMM's axes are put in gatherAxisOrder.
  bool ordersAxes() const {
    return gather || window || picks || taps > 1 ||
           (pack && copy != CopyMethod::Tma);
  }
  /// Whether TMA loads the image for all the `taps`, into boxes of channels.
  bool shiftsTaps() const {
    return taps > 1 && copy == CopyMethod::Tma && !gather && !window;
  }
  bool widens() const { return pack == 2; }
  bool holdsAInRegisters() const { return window || picks || widens(); }
  /// A wave's share of the tile's rows of A, or of B.
  int64_t waveRows(bool ofA) const {
    return ofA ? tileM / wavesM : tileN / wavesN;
  }
  /// The part of a step that one tap takes.
  int64_t tapK() const { return tileK / halo; }
  /// From one of a part's steps to its next, in steps.
  int64_t stepsApart() const { return deal ? splits : 1; }
  /// The same in one tap's positions.
  int64_t tapStrideK() const { return stepsApart() * tapK(); }
  /// Whether the other fields leave room for `deal`.
  bool mayDeal() const {
    return splits > 1 && !isDirect() && !tail && !picks && halo == 1 && !window;
  }
  /// Whether `store` can take the sums as `run` leaves them.
  bool storeTakesRuns() const {
    return run == 1 || store == StoreMethod::Direct ||
           store == StoreMethod::Rows;
  }
  int64_t stagesPerStep() const {
    return picks && phases == 1 && resident == Factor::None ? halo : 1;
  }
  /// The part that one stage has.
  int64_t stageK() const { return tileK / stagesPerStep(); }
  bool operator==(const Schedule &) const = default;
};

std::string toString(const Schedule &schedule);
Result<Schedule> parseSchedule(std::string_view text);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_SCHEDULE_H
