//===- Chip.cpp - What the compiler knows of each GPU ---------------------===//

#include "nn-mlir/Target/Chip.h"

#include <algorithm>
#include <map>

using namespace nnmlir;

static constexpr int kKiB = 1024;
/// A 32-bit float format. RDNA also wants the resource-level bit, and the
/// range check that compares the offset alone.
static constexpr uint32_t kGcnBuffer = 7U << 12 | 4U << 15;
static constexpr uint32_t kRdnaBuffer = kGcnBuffer | 1U << 24 | 3U << 28;

/// An AMD chip's matrix instructions, then the scalar ones that all of them
/// have. `lanesPerUnit` is the f32 multiply-adds of a compute unit per clock.
static std::vector<Instruction> withScalars(int waveSize, int lanesPerUnit,
                                            std::vector<Instruction> rows) {
  using instructions::scalar;
  using enum OperandKind;
  rows.insert(rows.end(),
              {scalar("fma_f32", F32, waveSize, 1, lanesPerUnit),
               scalar("dot2_f16", F16, waveSize, 2, 2 * lanesPerUnit),
               scalar("fma_bf16", BF16, waveSize, 1, lanesPerUnit),
               scalar("dot4_i8", I8, waveSize, 4, 4 * lanesPerUnit)});
  return rows;
}

static std::vector<Chip> makeChips() {
  using namespace instructions;
  using enum OperandKind;
  // clang-format off
  return {
      {.name = "gfx906", .vendor = Vendor::Amd, .waveSize = 64,
       .sharedBytes = 64 * kKiB, .computeUnits = 60,
       .sharedBytesPerUnit = 64 * kKiB, .registersPerUnit = 64 * kKiB,
       .clockGHz = 1.7, .memoryGBPerSecond = 1000,
       .instructions = withScalars(64, 64, {}),
       .features = {"sramecc", "xnack"}, .bufferFlags = kGcnBuffer},
      {.name = "gfx908", .vendor = Vendor::Amd, .waveSize = 64,
       .sharedBytes = 64 * kKiB, .computeUnits = 120,
       .sharedBytesPerUnit = 64 * kKiB, .registersPerUnit = 128 * kKiB,
       .clockGHz = 1.5, .memoryGBPerSecond = 1200,
       .instructions = withScalars(64, 64, {
           mfma("mfma_16x16x4_f32", F32, 4, 128),
           mfma("mfma_16x16x16_f16", F16, 16, 512),
           mfma("mfma_16x16x8_bf16", BF16, 8, 256),
           mfma("mfma_16x16x16_i8", I8, 16, 512)}),
       .features = {"sramecc", "xnack"}, .separateAccumulators = true,
       .bufferFlags = kGcnBuffer},
      {.name = "gfx90a", .vendor = Vendor::Amd, .waveSize = 64,
       .sharedBytes = 64 * kKiB, .computeUnits = 110,
       .sharedBytesPerUnit = 64 * kKiB, .registersPerUnit = 128 * kKiB,
       .clockGHz = 1.7, .memoryGBPerSecond = 1600,
       .instructions = withScalars(64, 64, {
           mfma("mfma_16x16x4_f32", F32, 4, 128),
           mfma("mfma_16x16x16_f16", F16, 16, 512),
           mfma("mfma_16x16x16_bf16", BF16, 16, 512),
           mfma("mfma_16x16x16_i8", I8, 16, 512)}),
       .features = {"sramecc", "xnack"}, .bufferFlags = kGcnBuffer},
      {.name = "gfx942", .vendor = Vendor::Amd, .waveSize = 64,
       .sharedBytes = 64 * kKiB, .computeUnits = 304,
       .sharedBytesPerUnit = 64 * kKiB, .registersPerUnit = 128 * kKiB,
       .clockGHz = 2.1, .memoryGBPerSecond = 5300,
       .instructions = withScalars(64, 64, {
           mfma("mfma_16x16x4_f32", F32, 4, 128),
           mfma("mfma_16x16x8_xf32", TF32, 8, 512),
           mfma("mfma_16x16x16_f16", F16, 16, 1024),
           mfma("mfma_16x16x16_bf16", BF16, 16, 1024),
           mfma("mfma_16x16x32_i8", I8, 32, 2048),
           mfma("mfma_16x16x32_fp8", FP8Fnuz, 32, 2048)}),
       .features = {"sramecc", "xnack"}, .dies = 8, .bufferFlags = kGcnBuffer},
      {.name = "gfx950", .vendor = Vendor::Amd, .waveSize = 64,
       .sharedBytes = 160 * kKiB, .computeUnits = 256,
       .sharedBytesPerUnit = 160 * kKiB, .registersPerUnit = 128 * kKiB,
       .clockGHz = 2.4, .memoryGBPerSecond = 8000,
       .instructions = withScalars(64, 64, {
           mfma("mfma_16x16x4_f32", F32, 4, 128),
           mfma("mfma_16x16x32_f16", F16, 32, 2048),
           mfma("mfma_16x16x32_bf16", BF16, 32, 2048),
           mfma("mfma_16x16x64_i8", I8, 64, 4096),
           mfma("mfma_16x16x128_fp8", FP8, 128, 4096),
           mfma("mfma_16x16x32_fp8", FP8, 32, 2048)}),
       .features = {"sramecc", "xnack"}, .banks = {256, {1, 2, 12, 20}},
       .loadsToShared = true, .dies = 8, .bufferFlags = kGcnBuffer},
      // On RDNA the unit is the workgroup processor, a pair of compute units.
      {.name = "gfx1030",
       .siblings = {"gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035",
                    "gfx1036"},
       .vendor = Vendor::Amd, .waveSize = 32,
       .sharedBytes = 64 * kKiB, .computeUnits = 40,
       .sharedBytesPerUnit = 128 * kKiB, .registersPerUnit = 128 * kKiB,
       .clockGHz = 2.2, .memoryGBPerSecond = 512,
       .instructions = withScalars(32, 128, {}),
       .bufferFlags = kRdnaBuffer},
      {.name = "gfx1100",
       .siblings = {"gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151",
                    "gfx1152", "gfx1153"},
       .vendor = Vendor::Amd, .waveSize = 32,
       .sharedBytes = 64 * kKiB, .computeUnits = 48,
       .sharedBytesPerUnit = 128 * kKiB, .registersPerUnit = 192 * kKiB,
       .clockGHz = 2.5, .memoryGBPerSecond = 960,
       .instructions = withScalars(32, 128, {
           wmmaGfx11("wmma_16x16x16_f16", F16, 512),
           wmmaGfx11("wmma_16x16x16_bf16", BF16, 512),
           wmmaGfx11("wmma_16x16x16_i8", I8, 512)}),
       .bufferFlags = kRdnaBuffer},
      {.name = "gfx1201", .siblings = {"gfx1200"},
       .vendor = Vendor::Amd, .waveSize = 32,
       .sharedBytes = 64 * kKiB, .computeUnits = 32,
       .sharedBytesPerUnit = 128 * kKiB, .registersPerUnit = 192 * kKiB,
       .clockGHz = 2.9, .memoryGBPerSecond = 640,
       .instructions = withScalars(32, 128, {
           wmmaGfx12("wmma_16x16x16_f16", F16, 1024),
           wmmaGfx12("wmma_16x16x16_bf16", BF16, 1024),
           wmmaGfx12("wmma_16x16x16_i8", I8, 2048),
           wmmaGfx12("wmma_16x16x16_fp8", FP8, 2048)}),
       .banks = {128, {1, 2, 4}}, .bufferFlags = kRdnaBuffer},
      // 99 KiB is the limit of the smallest cards that run this PTX.
      {.name = "sm_80", .siblings = {"sm_86", "sm_87", "sm_88"},
       .vendor = Vendor::Nvidia, .waveSize = 32,
       .sharedBytes = 99 * kKiB, .computeUnits = 108,
       .sharedBytesPerUnit = 164 * kKiB, .registersPerUnit = 64 * kKiB,
       .clockGHz = 1.4, .memoryGBPerSecond = 1700,
       .instructions = {pairedFma("fma_f32", 64),
                        mmaSync("mma_16x8x8_tf32", TF32, 8, 512),
                        mmaSync("mma_16x8x16_f16", F16, 16, 1024),
                        mmaSync("mma_16x8x16_bf16", BF16, 16, 1024),
                        mmaSync("mma_16x8x32_i8", I8, 32, 2048)},
       .ptxTarget = "sm_80", .ptxVersion = "+ptx71"},
      {.name = "sm_89",
       .siblings = {"sm_100", "sm_103", "sm_110", "sm_120", "sm_121"},
       .vendor = Vendor::Nvidia, .waveSize = 32,
       .sharedBytes = 99 * kKiB, .computeUnits = 128,
       .sharedBytesPerUnit = 100 * kKiB, .registersPerUnit = 64 * kKiB,
       .clockGHz = 2.5, .memoryGBPerSecond = 1000,
       .instructions = {pairedFma("fma_f32", 128),
                        mmaSync("mma_16x8x8_tf32", TF32, 8, 128),
                        mmaSync("mma_16x8x16_f16", F16, 16, 256),
                        mmaSync("mma_16x8x16_bf16", BF16, 16, 256),
                        mmaSync("mma_16x8x32_i8", I8, 32, 1024),
                        mmaSync("mma_16x8x32_fp8", FP8, 32, 512)},
       .ptxTarget = "sm_89", .ptxVersion = "+ptx84"},
      // The fp8 wgmma is left out: it keeps fewer bits of a sum than f32 has.
      // With pack=2, that of f16 serves.
      {.name = "sm_90", .siblings = {"sm_90a"},
       .vendor = Vendor::Nvidia, .waveSize = 32,
       .sharedBytes = 227 * kKiB, .computeUnits = 132,
       .sharedBytesPerUnit = 228 * kKiB, .registersPerUnit = 64 * kKiB,
       .clockGHz = 1.6, .memoryGBPerSecond = 3000,
       .instructions = {wgmma("wgmma_tf32", TF32, 8, 1024),
                        wgmma("wgmma_f16", F16, 16, 2048),
                        wgmma("wgmma_bf16", BF16, 16, 2048),
                        wgmma("wgmma_i8", I8, 32, 4096),
                        pairedFma("fma_f32", 128),
                        mmaSync("mma_16x8x8_tf32", TF32, 8, 640),
                        mmaSync("mma_16x8x16_f16", F16, 16, 1280),
                        mmaSync("mma_16x8x16_bf16", BF16, 16, 1280),
                        mmaSync("mma_16x8x32_i8", I8, 32, 2560),
                        mmaSync("mma_16x8x32_fp8", FP8, 32, 1024)},
       .clusterSize = 8, .overlapsLaunches = true,
       .ptxTarget = "sm_90a", .ptxVersion = "+ptx86"},
  };
  // clang-format on
}

std::span<const Chip> nnmlir::allChips() {
  static const std::vector<Chip> chips = makeChips();
  return chips;
}

const Instruction *Chip::findInstruction(std::string_view name) const {
  auto found = std::ranges::find(instructions, name, &Instruction::name);
  return found == instructions.end() ? nullptr : &*found;
}

bool Chip::multiplies(OperandKind kind) const {
  return std::ranges::count(instructions, kind, &Instruction::operands) != 0;
}

static const Chip *findChip(std::string_view name) {
  for (const Chip &chip : allChips())
    if (chip.name == name || std::ranges::count(chip.siblings, name))
      return &chip;
  return nullptr;
}

Result<Target> nnmlir::parseTarget(std::string_view text) {
  constexpr std::string_view kTriple = "amdgcn-amd-amdhsa:";
  if (text.starts_with(kTriple))
    text.remove_prefix(kTriple.size());
  std::string_view name = text.substr(0, text.find(':'));
  const Chip *chip = findChip(name);
  if (!chip) {
    std::string known;
    for (const Chip &other : allChips())
      known += concat(known.empty() ? "" : ", ", other.name);
    return refused("unknown target '", name, "'; expected one of ", known,
                   " or a sibling of these");
  }

  // A target id lists its features in alphabetical order.
  std::map<std::string_view, char> features;
  for (text.remove_prefix(name.size()); !text.empty();) {
    std::string_view item = text.substr(1, text.find(':', 1) - 1);
    text.remove_prefix(item.size() + 1);
    if (!item.ends_with('+') && !item.ends_with('-'))
      return refused("expected '+' or '-' after the target feature '", item,
                     "'");
    std::string_view feature = item.substr(0, item.size() - 1);
    if (!std::ranges::count(chip->features, feature))
      return refused("target ", name, " has no feature '", feature, "'");
    if (!features.emplace(feature, item.back()).second)
      return refused("the target feature '", feature, "' is given twice");
  }

  if (chip->vendor == Vendor::Nvidia)
    return Target{chip, std::string(chip->ptxTarget),
                  std::string(chip->ptxVersion), std::string(chip->name)};
  Target target{chip, std::string(name), "", std::string(name)};
  for (auto [feature, sign] : features) {
    target.features +=
        concat(target.features.empty() ? "" : ",", sign, feature);
    target.name += concat(":", feature, sign);
  }
  return target;
}
