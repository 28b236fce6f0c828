//===- Schedule.cpp - The text form of a schedule -------------------------===//

#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/PinnedPixels.h"
#include "nn-mlir/Schedule/ScheduleText.h"
#include "nn-mlir/Target/BitMap.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

using namespace nnmlir;
using namespace std::string_view_literals;

namespace {
/// A field of one or more numbers, joined by 'x'.
struct NumberField {
  std::string_view key;
  std::vector<int64_t Schedule::*> members;
  int64_t lowest, highest;
  bool alwaysPrinted = false;
};
} // namespace

static const std::vector<NumberField> &numberFields() {
  static const std::vector<NumberField> fields = {
      {"tile",
       {&Schedule::tileM, &Schedule::tileN, &Schedule::tileK},
       1,
       kMaxTile,
       true},
      {"waves", {&Schedule::wavesM, &Schedule::wavesN}, 1, 16, true},
      {"diagonals", {&Schedule::diagonals}, 0, 4},
      {"stack", {&Schedule::stack}, 0, 16},
      {"slide", {&Schedule::slide}, 0, 64},
      {"stages", {&Schedule::stages}, 2, kMaxStages, true},
      {"teams", {&Schedule::teams}, 1, 2},
      {"gather", {&Schedule::gather}, 0, 1},
      {"pack", {&Schedule::pack}, 0, 2},
      {"async", {&Schedule::async}, 0, 1},
      {"window", {&Schedule::window}, 0, 3},
      {"picks", {&Schedule::picks}, 0, 8},
      {"run", {&Schedule::run}, 1, 8},
      {"taps", {&Schedule::taps}, 1, kMaxHalo},
      {"strip", {&Schedule::strip}, 1, 16},
      {"fill", {&Schedule::fill}, 0, 1},
      {"halo", {&Schedule::halo}, 1, kMaxHalo},
      {"phases", {&Schedule::phases}, 1, 4},
      {"pin", {&Schedule::pin}, 0, kMaxPinnedAxes},
      {"groups", {&Schedule::groups}, 1, kMaxPackedGroups},
      {"merge", {&Schedule::merge}, 0, 1},
      {"swap", {&Schedule::swap}, 0, 1},
      {"threads", {&Schedule::threads}, 64, 512},
      {"sharers", {&Schedule::sharers}, 1, 256},
      {"slab", {&Schedule::slab}, 0, kMaxTile},
      {"queue", {&Schedule::queue}, 0, 1},
      {"fetch", {&Schedule::fetch}, 0, 1},
      {"ahead", {&Schedule::ahead}, 0, 1},
      {"parts", {&Schedule::parts}, 1, kMaxSplits},
      {"splits", {&Schedule::splits}, 1, kMaxSplits},
      {"deal", {&Schedule::deal}, 0, 1},
      {"tail", {&Schedule::tail}, 0, INT32_MAX},
      {"mirror", {&Schedule::mirror}, 0, 1},
      {"index", {&Schedule::indexBits}, 32, 64},
  };
  return fields;
}

using Names = std::span<const std::string_view>;
static constexpr std::array kCopyNames = {"registers"sv, "async"sv, "tma"sv};
static constexpr std::array kStoreNames = {"direct"sv, "staged"sv, "tma"sv,
                                           "planes"sv, "rows"sv,   "sectors"sv,
                                           "filters"sv};
static constexpr std::array kFactorNames = {"none"sv, "a"sv, "b"sv};

std::string nnmlir::toString(const Schedule &schedule) {
  const Schedule defaults;
  std::string text =
      schedule.instruction.empty() ? "" : "mma=" + schedule.instruction;
  if (schedule.isDirect())
    text += text.empty() ? "block" : ",block";
  for (size_t axis = 0; axis < schedule.block.size(); ++axis)
    text += concat(axis == 0 ? "=" : "x", schedule.block[axis]);
  for (const NumberField &field : numberFields()) {
    if ((!field.alwaysPrinted || schedule.isDirect()) &&
        schedule.*field.members[0] == defaults.*field.members[0])
      continue;
    text += concat(",", field.key);
    for (auto member : field.members)
      text += concat(member == field.members[0] ? "=" : "x", schedule.*member);
  }
  auto addName = [&](std::string_view key, Names names, auto member) {
    if (schedule.*member != defaults.*member)
      text +=
          concat(",", key, "=", names[static_cast<size_t>(schedule.*member)]);
  };
  addName("resident", kFactorNames, &Schedule::resident);
  addName("multicast", kFactorNames, &Schedule::multicast);
  addName("copy", kCopyNames, &Schedule::copy);
  addName("store", kStoreNames, &Schedule::store);
  return text;
}

static Status parseField(const NumberField &field, std::string_view value,
                         Schedule &schedule) {
  std::vector<int64_t> numbers =
      parseNumbers(value, field.lowest, field.highest);
  if (numbers.size() != field.members.size())
    return refused(
        "expected the schedule's '", field.key, "' (", value, ") to be ",
        field.members.size() == 1
            ? "a number"
            : concat(field.members.size(), " numbers joined by 'x', each"),
        " from ", field.lowest, " to ", field.highest);
  for (size_t i = 0; i < numbers.size(); ++i)
    schedule.*field.members[i] = numbers[i];
  return {};
}

static Status parseBlock(std::string_view value, Schedule &schedule) {
  schedule.block = parseNumbers(value, 1, kMaxTile);
  if (schedule.block.empty())
    return refused("expected the schedule's 'block' (", value,
                   ") to be numbers joined by 'x', each from 1 to ", kMaxTile);
  return {};
}

template <typename Enum>
static Status parseName(Names names, std::string_view key,
                        std::string_view value, Enum &result) {
  auto found = std::ranges::find(names, value);
  if (found == names.end()) {
    std::string others(names.front());
    for (std::string_view name : names.subspan(1, names.size() - 2))
      others += concat(", ", name);
    return refused("expected the schedule's '", key, "' (", value, ") to be ",
                   others, " or ", names.back());
  }
  result = static_cast<Enum>(found - names.begin());
  return {};
}

Result<Schedule> nnmlir::parseSchedule(std::string_view text) {
  Schedule schedule;
  auto pairs = splitFields(text);
  NN_TRY(pairs);
  for (auto [key, value] : *pairs) {
    auto field = std::ranges::find(numberFields(), key, &NumberField::key);
    if (field != numberFields().end())
      NN_TRY(parseField(*field, value, schedule));
    else if (key == "block")
      NN_TRY(parseBlock(value, schedule));
    else if (key == "copy")
      NN_TRY(parseName(kCopyNames, key, value, schedule.copy));
    else if (key == "store")
      NN_TRY(parseName(kStoreNames, key, value, schedule.store));
    else if (key == "resident")
      NN_TRY(parseName(kFactorNames, key, value, schedule.resident));
    else if (key == "multicast")
      NN_TRY(parseName(kFactorNames, key, value, schedule.multicast));
    else if (key == "mma")
      schedule.instruction = value;
    else
      return refused("unknown schedule field '", key, "'");
  }
  bool hasBands = !schedule.diagonals && !schedule.stack;
  if (schedule.hasMatrixBlock() &&
      schedule != Schedule{.instruction = schedule.instruction,
                           .stages = hasBands ? 2 : schedule.stages,
                           .splits = schedule.splits,
                           .indexBits = schedule.indexBits,
                           .block = schedule.block,
                           .threads = hasBands ? schedule.threads : 256,
                           .fetch = hasBands ? schedule.fetch : 0,
                           .parts = schedule.parts,
                           .diagonals = schedule.diagonals,
                           .stack = schedule.diagonals ? 0 : schedule.stack})
    return refused("expected a schedule with 'mma' and a 'block' to have no "
                   "other fields than 'parts', 'splits', 'index', and either "
                   "'threads' and 'fetch', or 'stages' and one of 'diagonals' "
                   "and 'stack'");
  if (!schedule.hasMatrixBlock() && !hasBands)
    return refused("expected '", schedule.stack ? "stack" : "diagonals",
                   "' only with 'mma' and a 'block'");
  if (!schedule.hasMatrixBlock() && schedule.parts > 1)
    return refused("expected 'parts' only with 'mma' and a 'block'");
  if (schedule.isDirect() && !schedule.hasMatrixBlock() &&
      schedule != Schedule{.stages = schedule.slide ? schedule.stages : 2,
                           .splits = schedule.splits,
                           .indexBits = schedule.indexBits,
                           .block = schedule.block,
                           .threads = schedule.threads,
                           .sharers = schedule.sharers,
                           .slide = schedule.slide,
                           .slab = schedule.slab})
    return refused(
        "expected a schedule with a 'block' to have no other fields "
        "than 'threads', 'sharers', 'splits', 'index', 'slab' and 'slide', "
        "which may have 'stages'");
  if (schedule.slide > std::ssize(schedule.block))
    return refused("expected the schedule's 'slide' (", schedule.slide,
                   ") to name one of the axes of a 'block'");
  if (!schedule.isDirect() && schedule.threads != Schedule().threads)
    return refused("expected 'threads' only in a schedule with a 'block'");
  if (!schedule.isDirect() && schedule.sharers > 1)
    return refused("expected 'sharers' only in a schedule with a 'block'");
  if (!schedule.isDirect() && schedule.slab)
    return refused("expected 'slab' only in a schedule with a 'block'");
  if (schedule.threads % schedule.sharers != 0)
    return refused("expected the schedule's 'sharers' (", schedule.sharers,
                   ") to divide its threads (", schedule.threads, ")");
  if (schedule.fetch && schedule.store != StoreMethod::Tma &&
      !schedule.hasMatrixBlock())
    return refused(
        "expected 'fetch' only in a schedule with store=tma, or with bands");
  if (schedule.async && !schedule.gather)
    return refused("expected 'async' only with gather=1");
  if (schedule.shiftsTaps() && (schedule.halo > 1 || schedule.pack))
    return refused(
        "expected 'taps' with no 'halo' or 'pack', where TMA loads them");
  if (schedule.window &&
      (!schedule.swap || schedule.gather || schedule.pack || schedule.queue ||
       schedule.ahead || schedule.halo > 1 ||
       (schedule.store != StoreMethod::Direct &&
        schedule.store != StoreMethod::Filters) ||
       schedule.resident != Factor::None))
    return refused("expected 'window' only with swap=1, and with no 'gather', "
                   "'pack', 'queue', 'ahead', 'halo' or 'resident', and no "
                   "'store' but filters");
  if (schedule.store == StoreMethod::Filters &&
      (!schedule.window || schedule.teams > 1 || schedule.wavesN > 1 ||
       schedule.splits > 1))
    return refused("expected store=filters only with a 'window', for one team "
                   "whose waves have all the columns, and with no 'splits'");
  if (schedule.picks &&
      (schedule.copy != CopyMethod::Tma || schedule.gather || schedule.window ||
       schedule.taps > 1 || schedule.queue || schedule.ahead ||
       schedule.store == StoreMethod::Planes ||
       schedule.resident == Factor::A || schedule.multicast == Factor::A))
    return refused(
        "expected 'picks' only with copy=tma, with no 'gather', "
        "'window', 'taps', 'queue', 'ahead' or store=planes, and with "
        "only b as 'resident' or 'multicast'");
  if (schedule.run > 1 && (!schedule.picks || !isPowerOfTwo(schedule.run) ||
                           !schedule.storeTakesRuns()))
    return refused("expected 'run' to be a power of two, with 'picks', and "
                   "with no 'store' but rows");
  if (schedule.phases > 1 &&
      ((!schedule.picks && schedule.halo % schedule.phases != 0) ||
       !isPowerOfTwo(schedule.phases) || schedule.taps > 1 || schedule.fill ||
       schedule.fetch || schedule.ahead))
    return refused("expected 'phases' to be 2 or 4, and without 'picks' to "
                   "divide 'halo', with "
                   "no 'taps', 'fill', 'fetch' or 'ahead'");
  if (schedule.store == StoreMethod::Rows &&
      (!schedule.picks || schedule.teams > 1 || schedule.wavesN > 1 ||
       schedule.fill))
    return refused("expected store=rows only with 'picks', for one team whose "
                   "waves have all the columns, and with no 'fill'");
  if (schedule.store == StoreMethod::Sectors &&
      (schedule.phases > 1 || schedule.fill))
    return refused("expected store=sectors with no 'phases' or 'fill'");
  if (schedule.strip > 1 &&
      (!isPowerOfTwo(schedule.strip) || schedule.halo > 1 ||
       schedule.copy != CopyMethod::Registers))
    return refused("expected 'strip' to be a power of two, with "
                   "copy=registers and no 'halo'");
  if (schedule.deal && !schedule.mayDeal())
    return refused("expected 'deal' only with 'splits', and with no 'tail', "
                   "'picks', 'halo' or 'window'");
  if (schedule.pin &&
      (schedule.ordersAxes() || schedule.halo > 1 || schedule.strip > 1 ||
       (schedule.groups > 1 && !schedule.merge) || schedule.fill ||
       schedule.ahead || schedule.tail))
    return refused(
        "expected 'pin' with no 'gather', 'window', 'picks', 'taps', 'halo', "
        "'strip', 'fill', 'ahead' or 'tail', "
        "with 'pack' only for copy=tma, and with 'groups' only if they merge");
  if (schedule.widens() &&
      (schedule.copy != CopyMethod::Tma || schedule.swap || schedule.picks ||
       schedule.taps > 1 || schedule.phases > 1 || schedule.merge))
    return refused("expected pack=2 only with copy=tma, and with no 'swap', "
                   "'picks', 'taps', 'phases' or 'merge'");
  if (schedule.merge && schedule.groups == 1)
    return refused("expected 'merge' only with 'groups' above 1");
  if (schedule.mirror && schedule.tail == 0)
    return refused("expected 'mirror' only in a schedule with a 'tail'");
  if (!isPowerOfTwo(schedule.threads) ||
      (schedule.threads > 256 && !schedule.hasMatrixBlock()))
    return refused("expected the schedule's 'threads' (", schedule.threads,
                   ") to be 64, 128 or 256, or with 'mma' 512");
  if (!schedule.isDirect() &&
      (schedule.instruction.empty() || schedule.tileM == 0))
    return refused("expected the schedule to give 'mma' and 'tile'");
  if (schedule.indexBits != 32 && schedule.indexBits != 64)
    return refused("expected the schedule's 'index' (", schedule.indexBits,
                   ") to be 32 or 64");
  return schedule;
}
