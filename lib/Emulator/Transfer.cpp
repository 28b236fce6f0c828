//===- Transfer.cpp - Moving each lane's bytes to and from memory ---------===//

#include "Transfer.h"

#include "HostDispatch.h"

namespace nnmlir::emu {
namespace {

/// Calls `body` with the size as a constant, which makes each copy one move.
template <typename Body>
NN_EMU_INLINE auto withSize(unsigned bytes, Body body) {
  switch (bytes) {
  case 1:
    return body.template operator()<1>();
  case 2:
    return body.template operator()<2>();
  case 4:
    return body.template operator()<4>();
  case 8:
    return body.template operator()<8>();
  case 12:
    return body.template operator()<12>();
  default:
    return body.template operator()<16>();
  }
}

/// Up to 16 bytes, as two integers.
template <unsigned Bytes>
struct Chunk {
  static constexpr unsigned kLowBytes = std::min(Bytes, 8U);

  NN_EMU_INLINE explicit Chunk(const void *from) {
    std::memcpy(&low, from, kLowBytes);
    if constexpr (Bytes > 8)
      std::memcpy(&high, static_cast<const char *>(from) + 8, Bytes - 8);
  }
  NN_EMU_INLINE void storeTo(void *to) const {
    std::memcpy(to, &low, kLowBytes);
    if constexpr (Bytes > 8)
      std::memcpy(static_cast<char *>(to) + 8, &high, Bytes - 8);
  }
  NN_EMU_INLINE bool hasAny(uint64_t bits = ~uint64_t(0)) const {
    return ((low | high) & bits) != 0;
  }
  NN_EMU_INLINE Chunk with(uint64_t bits) const {
    Chunk result = *this;
    result.low |= bits;
    result.high |= bits;
    return result;
  }

  uint64_t low = 0;
  uint64_t high = 0;
};

constexpr uint64_t inEveryByte(uint8_t value) {
  return value * uint64_t(0x0101010101010101);
}

/// Reads memory that keeps its uninitialised bits in a parallel array.
template <unsigned Bytes>
NN_EMU_INLINE LaneMask readShadowed(const uint8_t *data,
                                    const uint8_t *undefined, unsigned lane,
                                    Payload &payload) {
  std::memcpy(&payload.values[lane], data, Bytes);
  if (!Chunk<Bytes>(undefined).hasAny()) [[likely]]
    return 0;
  std::memcpy(&payload.undefinedBits[lane], undefined, Bytes);
  return laneBit(lane);
}

template <unsigned Bytes>
NN_EMU_INLINE void writeShadowed(uint8_t *data, uint8_t *undefined,
                                 unsigned lane, const Payload &payload) {
  std::memcpy(data, &payload.values[lane], Bytes);
  if (hasLane(payload.undefinedLanes, lane)) [[unlikely]]
    std::memcpy(undefined, &payload.undefinedBits[lane], Bytes);
  else
    std::memset(undefined, 0, Bytes);
}

/// For an access that crosses a page, or meets bytes that are not plainly
/// there. Calls `visit(page, offset in the page, offset in the access)`.
template <typename Visit>
[[gnu::noinline]] bool visitGlobalBytes(Wave &wave, unsigned lane,
                                        const char *verb, AddressRange range,
                                        Visit visit) {
  for (unsigned i = 0; i < range.bytes; ++i) {
    Page *page = wave.shared.pages.find(range.begin + i);
    size_t offset = (range.begin + i) % kPageBytes;
    if (!page || page->stateAt(offset) == ByteState::NoAccess) {
      wave.fail(FaultKind::OutsideBuffer, "lane ", lane, ' ', verb, ' ',
                wave.shared.pages.memory.describe(range));
      return false;
    }
    visit(*page, offset, i);
  }
  return true;
}

[[gnu::cold]] bool failOutside(Wave &wave, unsigned lane, unsigned bytes,
                               uint32_t address, const char *memory,
                               uint32_t size) {
  wave.fail(FaultKind::OutsideBuffer, "lane ", lane, " accesses ", bytes,
            " bytes at offset ", int32_t(address), " of ", size, " bytes of ",
            memory);
  return false;
}

/// Faults if another wave has a record on the bytes, as it is known to.
[[gnu::cold]] bool failRace(Wave &wave, unsigned lane, const char *verb,
                            uint32_t address, bool otherWrote) {
  const Lds &lds = wave.shared.lds;
  const std::vector<Lds::Tag> &records = otherWrote ? lds.writers : lds.readers;
  while ((records[address] & ~wave.tag) == 0)
    ++address;
  wave.fail(FaultKind::LdsRace, "lane ", lane, ' ', verb, " byte ", address,
            ", which ", Lds::describeOthers(records[address], wave.tag),
            otherWrote ? " wrote" : " read",
            " with no wait and barrier in between");
  return false;
}

const LdsAccess &record(Wave &wave, const Addresses &addresses, LaneMask lanes,
                        unsigned bytes, LdsAccess::Kind kind) {
  LdsAccess &access = wave.recordLdsAccess(
      kind == LdsAccess::Kind::Fetch ? Counter::VectorLoad : Counter::Lds);
  for (size_t lane = 0, count = wave.laneCount & 96; lane < count; ++lane)
    access.addresses[lane] = uint32_t(addresses[lane]);
  access.lanes = lanes;
  access.bytes = bytes;
  access.kind = kind;
  return access;
}

/// Four words for each lane, to a register for each word, or back.
template <bool ToRegisters>
void transposeWords(uint32_t *__restrict registers,
                    Payload::Words *__restrict values, unsigned words,
                    unsigned laneCount) {
  auto each = [&]<unsigned Words>() {
    for (size_t lane = 0; lane < (laneCount & 96); ++lane)
      for (size_t word = 0; word < Words; ++word) {
        if constexpr (ToRegisters)
          registers[word * kMaxLanes + lane] = values[lane][word];
        else
          values[lane][word] = registers[word * kMaxLanes + lane];
      }
  };
  withSize(4 * words, [&]<unsigned Bytes>() {
    each.template operator()<(Bytes + 3) / 4>();
  });
}

unsigned shiftOf(SubWord subWord) {
  return subWord.halves == Halves::High ? 16 : 0;
}

} // namespace

void fromRegisters(Wave &wave, Register first, SubWord subWord,
                   Payload &payload) {
  static const auto transpose = Fastest<transposeWords<false>>::get();
  unsigned words = (payload.bytes + 3) / 4;
  unsigned shift = shiftOf(subWord);
  transpose(wave.words(first), payload.values.data(), words, wave.laneCount);
  if (shift != 0)
    for (unsigned lane = 0; lane < wave.laneCount; ++lane)
      payload.values[lane][0] >>= shift;

  LaneMask suspects = 0;
  for (unsigned word = 0; word < words; ++word)
    suspects |= wave.undefinedLanes(first + word);
  uint32_t stored = payload.bytes < 4 ? (1U << 8 * payload.bytes) - 1 : ~0U;
  payload.undefinedLanes = 0;
  for (unsigned lane : LanesOf{suspects & wave.exec()})
    for (unsigned word = 0; word < words; ++word) {
      uint32_t bits = wave.undefinedBits(first + word, lane) >> shift & stored;
      payload.undefinedBits[lane][word] = bits;
      if (bits != 0)
        payload.undefinedLanes |= laneBit(lane);
    }
}

void toRegisters(Wave &wave, Register first, SubWord subWord,
                 Payload &payload) {
  static const auto transpose = Fastest<transposeWords<true>>::get();
  auto words = uint16_t((payload.bytes + 3) / 4);
  LaneMask lanes = wave.exec();
  RegisterRange range = {
      first, words, subWord.clearsOtherHalf ? Halves::Both : subWord.halves};
  unsigned unused = payload.bytes < 4 ? 32 - 8 * payload.bytes : 0;
  auto place = [&, shift = shiftOf(subWord)](uint32_t old, uint32_t loaded) {
    loaded <<= unused;
    loaded = subWord.isSigned ? uint32_t(int32_t(loaded) >> unused)
                              : loaded >> unused;
    return (old & ~range.bits()) | (loaded << shift & uint32_t(subWord.halves));
  };

  if (payload.bytes >= 4 && lanes == wave.allLanes)
    transpose(wave.words(first), payload.values.data(), words, wave.laneCount);
  else
    for (unsigned word = 0; word < words; ++word)
      for (uint32_t *to = wave.words(first + word);
           unsigned lane : LanesOf{lanes})
        to[lane] = place(to[lane], payload.values[lane][word]);

  wave.define(range, lanes);
  for (unsigned lane : LanesOf{payload.undefinedLanes})
    for (unsigned word = 0; word < words; ++word)
      wave.setUndefinedBits(first + word, lane,
                            place(wave.undefinedBits(first + word, lane),
                                  payload.undefinedBits[lane][word]));
}

bool loadGlobal(Wave &wave, const Addresses &addresses, LaneMask lanes,
                Payload &payload) {
  auto loadSlowly = [&](unsigned lane) {
    auto values = std::as_writable_bytes(std::span(payload.values[lane]));
    auto undefined =
        std::as_writable_bytes(std::span(payload.undefinedBits[lane]));
    return visitGlobalBytes(
        wave, lane, "reads", {addresses[lane], payload.bytes},
        [&](Page &page, size_t offset, unsigned i) {
          bool isDefined = page.stateAt(offset) == ByteState::Defined;
          values[i] = page.bytes[offset];
          undefined[i] = isDefined ? std::byte{0} : std::byte{0xff};
          if (!isDefined)
            payload.undefinedLanes |= laneBit(lane);
        });
  };
  return withSize(payload.bytes, [&]<unsigned Bytes>() {
    PageCache &pages = wave.shared.pages;
    for (unsigned lane : LanesOf{lanes}) {
      const Page *page = pages.find(addresses[lane]);
      size_t offset = addresses[lane] % kPageBytes;
      if (page && offset + Bytes <= kPageBytes &&
          (!page->states || !Chunk<Bytes>(&(*page->states)[offset]).hasAny()))
        std::memcpy(&payload.values[lane], &page->bytes[offset], Bytes);
      else if (!loadSlowly(lane))
        return false;
    }
    return true;
  });
}

bool storeGlobal(Wave &wave, const Addresses &addresses, LaneMask lanes,
                 const Payload &payload) {
  if (LaneMask tainted = payload.undefinedLanes & lanes; tainted != 0) {
    unsigned lane = *LanesOf{tainted};
    wave.fail(
        FaultKind::UninitialisedData, "lane ", lane,
        " stores a value that depends on it, to ",
        wave.shared.pages.memory.describe({addresses[lane], payload.bytes}));
    return false;
  }
  ++wave.shared.storeCount;
  return withSize(payload.bytes, [&]<unsigned Bytes>() {
    constexpr uint64_t kForbidden = inEveryByte(uint8_t(ByteState::NoAccess));
    for (unsigned lane : LanesOf{lanes}) {
      auto values = std::as_bytes(std::span(payload.values[lane])).first(Bytes);
      Page *page = wave.shared.pages.find(addresses[lane]);
      size_t offset = addresses[lane] % kPageBytes;
      if (page && offset + Bytes <= kPageBytes &&
          (!page->states ||
           !Chunk<Bytes>(&(*page->states)[offset]).hasAny(kForbidden)))
        page->store(offset, values);
      else if (!visitGlobalBytes(wave, lane, "writes", {addresses[lane], Bytes},
                                 [&](Page &part, size_t at, unsigned i) {
                                   part.store(at, values.subspan(i, 1));
                                 }))
        return false;
    }
    return true;
  });
}

/// Calls `visit<Bytes>(lane, index into the wave's scratch)` for each lane.
template <typename Visit>
static bool visitScratch(Wave &wave, const Addresses &addresses, LaneMask lanes,
                         unsigned bytes, Visit visit) {
  return withSize(bytes, [&]<unsigned Bytes>() {
    uint32_t size = wave.scratchBytesPerLane;
    for (unsigned lane : LanesOf{lanes}) {
      auto address = uint32_t(addresses[lane]);
      if (uint64_t(address) + Bytes > size)
        return failOutside(wave, lane, Bytes, address, "scratch", size);
      visit.template operator()<Bytes>(lane, size_t(lane) * size + address);
    }
    return true;
  });
}

bool loadScratch(Wave &wave, const Addresses &addresses, LaneMask lanes,
                 Payload &payload) {
  return visitScratch(wave, addresses, lanes, payload.bytes,
                      [&]<unsigned Bytes>(unsigned lane, size_t at) {
                        payload.undefinedLanes |= readShadowed<Bytes>(
                            &wave.scratch[at], &wave.scratchUndefined[at], lane,
                            payload);
                      });
}

bool storeScratch(Wave &wave, const Addresses &addresses, LaneMask lanes,
                  const Payload &payload) {
  ++wave.shared.storeCount;
  return visitScratch(wave, addresses, lanes, payload.bytes,
                      [&]<unsigned Bytes>(unsigned lane, size_t at) {
                        writeShadowed<Bytes>(&wave.scratch[at],
                                             &wave.scratchUndefined[at], lane,
                                             payload);
                      });
}

bool loadLds(Wave &wave, const Addresses &addresses, LaneMask lanes,
             Payload &payload) {
  const LdsAccess &access =
      record(wave, addresses, lanes, payload.bytes, LdsAccess::Kind::Read);
  return withSize(payload.bytes, [&]<unsigned Bytes>() {
    const Lds::View lds = wave.shared.lds.view();
    const uint64_t own = inEveryByte(wave.tag);
    LaneMask undefinedLanes = 0;
    for (unsigned lane : LanesOf{lanes}) {
      size_t at = access.addresses[lane];
      if (at + Bytes > lds.size)
        return failOutside(wave, lane, Bytes, at, "LDS", lds.size);
      if (Chunk<Bytes>(lds.writers + at).hasAny(~own))
        return failRace(wave, lane, "reads", at, true);
      Chunk<Bytes>(lds.readers + at).with(own).storeTo(lds.readers + at);
      undefinedLanes |=
          readShadowed<Bytes>(lds.data + at, lds.undefined + at, lane, payload);
    }
    payload.undefinedLanes |= undefinedLanes;
    return true;
  });
}

bool storeLds(Wave &wave, const Addresses &addresses, LaneMask lanes,
              const Payload &payload, LdsAccess::Kind kind) {
  const LdsAccess &access = record(wave, addresses, lanes, payload.bytes, kind);
  ++wave.shared.storeCount;
  return withSize(payload.bytes, [&]<unsigned Bytes>() {
    const Lds::View lds = wave.shared.lds.view();
    const uint64_t own = inEveryByte(wave.tag);
    const uint64_t mark =
        kind == LdsAccess::Kind::Fetch ? inEveryByte(Lds::kFetchTag) : own;
    for (unsigned lane : LanesOf{lanes}) {
      size_t at = access.addresses[lane];
      if (at + Bytes > lds.size)
        return failOutside(wave, lane, Bytes, at, "LDS", lds.size);
      if (Chunk<Bytes>(lds.readers + at).hasAny(~own))
        return failRace(wave, lane, "writes", at, false);
      // Waves may write the same value: compilers replicate small tiles so.
      Chunk<Bytes> writers(lds.writers + at);
      if (writers.hasAny(~own) &&
          std::memcmp(lds.data + at, &payload.values[lane], Bytes) != 0)
        return failRace(wave, lane, "writes", at, true);
      writers.with(mark).storeTo(lds.writers + at);
      writeShadowed<Bytes>(lds.data + at, lds.undefined + at, lane, payload);
    }
    return true;
  });
}

} // namespace nnmlir::emu
