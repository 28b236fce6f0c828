//===- Matmul.gpu.cpp - A tiled f16 matmul on each chip's best instruction
//-===//
//
// c[m][n] = sum over k of a[m][k] * b[n][k], with k a multiple of 32. Each
// workgroup of 256 computes a 128 x 128 tile, with double buffering in LDS.
// Buffer accesses out of range pad the edges.
//
//===----------------------------------------------------------------------===//

template <typename T, int N>
using Vector = T __attribute__((ext_vector_type(N)));
using f16 = _Float16;

#if defined(__GFX9__)
constexpr int kWaveSize = 64;
constexpr int kRawBuffer = 0x00020000;
#else
constexpr int kWaveSize = 32;
constexpr int kRawBuffer = 0x31016000;
#endif

constexpr int kTile = 128, kDepth = 32, kPitch = kDepth + 8;
constexpr int kGroups = kWaveSize / 16, kSlots = 16 / kGroups;
/// A wave owns 4 x kColumns blocks of 16 x 16.
constexpr int kColumns = kWaveSize / 16;
using Sums = Vector<float, kSlots>;

template <int N>
static Vector<f16, N> read(const f16 *from) {
  using Aligned[[gnu::aligned(N == 16 ? 16 : 2 * N)]] = Vector<f16, N>;
  return *reinterpret_cast<const Aligned *>(from);
}

static int rowOf(int slot, int group) {
#if defined(__GFX11__)
  return 2 * slot + group;
#else
  return kSlots * group + slot;
#endif
}

/// Adds the product of two 16 x 16 blocks in LDS.
static Sums multiply(const f16 *a, const f16 *b, int lane, Sums sums) {
  int row = lane % 16 * kPitch;
  [[maybe_unused]] int group = lane / 16;
#if defined(__gfx906__) || defined(__GFX10__)
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot)
    for (int k = 0; k < 16; k += 2)
      sums[slot] =
          __builtin_amdgcn_fdot2(read<2>(a + rowOf(slot, group) * kPitch + k),
                                 read<2>(b + row + k), sums[slot], false);
  return sums;
#elif defined(__GFX9__)
  return __builtin_amdgcn_mfma_f32_16x16x16f16(read<4>(a + row + 4 * group),
                                               read<4>(b + row + 4 * group),
                                               sums, 0, 0, 0);
#elif defined(__GFX11__)
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(read<16>(a + row),
                                                    read<16>(b + row), sums);
#else
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(
      read<8>(a + row + 8 * group), read<8>(b + row + 8 * group), sums);
#endif
}

static void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

[[clang::loader_uninitialized, gnu::aligned(16)]] static
    __attribute__((address_space(3))) f16 tiles[2][2][kTile * kPitch];

extern "C"
    [[clang::amdgpu_kernel, clang::amdgpu_flat_work_group_size(256, 256)]] void
    matmul(f16 *a, f16 *b, float *c, int m, int n, int k) {
  unsigned thread = __builtin_amdgcn_workitem_id_x();
  int lane = thread % kWaveSize, wave = thread / kWaveSize;
  int origin[2] = {int(__builtin_amdgcn_workgroup_id_y()) * kTile,
                   int(__builtin_amdgcn_workgroup_id_x()) * kTile};
  int firstRow = wave % 2 * 64, firstColumn = wave / 2 * 16 * kColumns;
  auto bufferA = __builtin_amdgcn_make_buffer_rsrc(a, 0, 2 * m * k, kRawBuffer);
  auto bufferB = __builtin_amdgcn_make_buffer_rsrc(b, 0, 2 * n * k, kRawBuffer);
  auto bufferC = __builtin_amdgcn_make_buffer_rsrc(c, 0, 4 * m * n, kRawBuffer);

  // Piece i of a thread is 8 elements of row `i % 2 * 64 + thread / 4`, from a
  // for the first two and from b for the others.
  Vector<unsigned, 4> pieces[4];
  auto fetch = [&](int step) {
    for (int i = 0; i < 4; ++i) {
      int row = origin[i / 2] + i % 2 * 64 + thread / 4;
      pieces[i] = __builtin_amdgcn_raw_buffer_load_b128(
          i < 2 ? bufferA : bufferB,
          2 * (row * k + step * kDepth + thread % 4 * 8), 0, 0);
    }
  };
  auto tile = [&](int step, int operand) {
    return (f16 *)tiles[step % 2][operand];
  };

  Sums sums[4][kColumns] = {};
  fetch(0);
  for (int step = 0; step < k / kDepth; ++step) {
    for (int i = 0; i < 4; ++i)
      *reinterpret_cast<Vector<unsigned, 4> *>(
          tile(step, i / 2) + (i % 2 * 64 + thread / 4) * kPitch +
          thread % 4 * 8) = pieces[i];
    barrier();
    fetch(step + 1);
    for (int depth = 0; depth < kDepth; depth += 16)
#pragma unroll
      for (int i = 0; i < 4; ++i)
#pragma unroll
        for (int j = 0; j < kColumns; ++j)
          sums[i][j] =
              multiply(tile(step, 0) + (firstRow + 16 * i) * kPitch + depth,
                       tile(step, 1) + (firstColumn + 16 * j) * kPitch + depth,
                       lane, sums[i][j]);
  }

#pragma unroll
  for (int i = 0; i < 4; ++i)
#pragma unroll
    for (int j = 0; j < kColumns; ++j)
#pragma unroll
      for (int slot = 0; slot < kSlots; ++slot) {
        int row = origin[0] + firstRow + 16 * i + rowOf(slot, lane / 16);
        int column = origin[1] + firstColumn + 16 * j + lane % 16;
        float sum = sums[i][j][slot];
        __builtin_amdgcn_raw_buffer_store_b32(
            __builtin_bit_cast(unsigned, sum), bufferC,
            column < n ? 4 * (row * n + column) : -4, 0, 0);
      }
}
