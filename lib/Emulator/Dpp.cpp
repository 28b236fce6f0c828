//===- Dpp.cpp - Reading an operand from a neighbouring lane --------------===//

#include "Dpp.h"

namespace nnmlir::emu {
namespace {

struct Pattern {
  llvm::StringRef name;
  int (*sourceLane)(int lane, int amount);
};

constexpr Pattern kPatterns[] = {
    {"row_shl", [](int l, int n) { return l % 16 + n < 16 ? l + n : -1; }},
    {"row_shr", [](int l, int n) { return l % 16 >= n ? l - n : -1; }},
    {"row_ror", [](int l, int n) { return (l & 48) | ((l - n) & 15); }},
    {"row_mirror", [](int l, int) { return l ^ 15; }},
    {"row_half_mirror", [](int l, int) { return l ^ 7; }},
    {"row_share", [](int l, int n) { return (l & 48) | n; }},
    {"row_newbcast", [](int l, int n) { return (l & 48) | n; }},
    {"row_xmask", [](int l, int n) { return l ^ n; }},
    {"row_bcast",
     [](int l, int n) { return n == 15 ? (l & 48) - 1 : (l & 32) - 1; }},
    {"wave_shl", [](int l, int) { return l < 63 ? l + 1 : -1; }},
    {"wave_shr", [](int l, int) { return l - 1; }},
    {"wave_rol", [](int l, int) { return (l + 1) & 63; }},
    {"wave_ror", [](int l, int) { return (l - 1) & 63; }},
};

bool takePattern(Statement &statement, Dpp &dpp) {
  for (llvm::StringRef name : {"quad_perm", "dpp8"})
    if (auto list = statement.takeList(name); !list.empty()) {
      for (unsigned lane = 0; lane < kMaxLanes; ++lane)
        dpp.sourceLanes[lane] =
            int8_t(lane - lane % list.size() + list[lane % list.size()]);
      dpp.readsZero = name == "dpp8";
      return true;
    }
  for (const Pattern &pattern : kPatterns)
    if (std::optional<llvm::StringRef> value = statement.take(pattern.name)) {
      int amount = value->empty() ? 0 : int(statement.number(*value));
      for (int lane = 0; lane < int(kMaxLanes); ++lane)
        dpp.sourceLanes[lane] = int8_t(pattern.sourceLane(lane, amount));
      return true;
    }
  return false;
}

} // namespace

std::unique_ptr<Dpp> Dpp::decode(Statement &statement) {
  Dpp dpp;
  if (statement.modifiers.empty() || !takePattern(statement, dpp))
    return nullptr;
  int64_t rows = statement.takeNumber("row_mask", 0xf);
  int64_t banks = statement.takeNumber("bank_mask", 0xf);
  for (unsigned lane = 0; lane < kMaxLanes; ++lane)
    if ((rows >> lane / 16 & banks >> lane / 4 % 4 & 1) != 0)
      dpp.enabledLanes |= laneBit(lane);
  dpp.readsZero |= statement.takeFlag("bound_ctrl");
  dpp.readsInactiveLanes = statement.takeNumber("fi") != 0;
  return std::make_unique<Dpp>(dpp);
}

LaneMask Dpp::gather(const uint32_t *from, LaneMask exec, uint32_t *to) const {
  LaneMask writing = 0;
  for (unsigned lane = 0; lane < kMaxLanes; ++lane) {
    int8_t source = sourceLanes[lane];
    bool isValid = source >= 0 && (readsInactiveLanes || hasLane(exec, source));
    to[lane] = isValid ? from[source] : 0;
    if (isValid || readsZero)
      writing |= laneBit(lane);
  }
  return writing & exec & enabledLanes;
}

} // namespace nnmlir::emu
