//===- CodeObject.cpp - The parts of an hsaco that a launch needs ---------===//

#include "CodeObject.h"

#include "llvm/BinaryFormat/MsgPackReader.h"
#include "llvm/Object/ELF.h"

#include <cstring>

namespace nnmlir::emu {
namespace {

using Elf = llvm::object::ELF64LEFile;
using namespace llvm::ELF;

constexpr uint64_t kMaxImageBytes = uint64_t(1) << 30;
constexpr uint64_t kMaxArgumentBytes = uint64_t(1) << 20;

template <typename... Parts>
Error malformed(const Parts &...parts) {
  return refused("not a valid AMDGPU code object: ", parts...);
}

template <typename T>
Result<T> checked(llvm::Expected<T> value) {
  if (!value)
    return malformed(llvm::toString(value.takeError()));
  return std::move(*value);
}

bool fits(uint64_t offset, uint64_t bytes, uint64_t limit) {
  return offset <= limit && bytes <= limit - offset;
}

Status checkHeader(const Elf::Elf_Ehdr &header) {
  if (!header.checkMagic() || header.getFileClass() != ELFCLASS64 ||
      header.e_machine != EM_AMDGPU ||
      header.e_ident[EI_OSABI] != ELFOSABI_AMDGPU_HSA)
    return malformed("expected a 64-bit ELF file for amdgcn-amd-amdhsa");
  if (header.e_type != ET_DYN)
    return malformed("it has not been linked into a shared object");
  int abi = header.e_ident[EI_ABIVERSION];
  if (abi < ELFABIVERSION_AMDGPU_HSA_V4 || abi > ELFABIVERSION_AMDGPU_HSA_V6)
    return refused("expected code object version 4, 5 or 6, found ", abi + 2);
  return {};
}

Status loadSegments(const Elf &elf, CodeObject &object) {
  auto segments = checked(elf.program_headers());
  NN_TRY(segments);
  for (const Elf::Elf_Phdr &segment : *segments) {
    if (segment.p_type != PT_LOAD)
      continue;
    auto contents = checked(elf.getSegmentContents(segment));
    NN_TRY(contents);
    if (!fits(segment.p_vaddr, segment.p_memsz, kMaxImageBytes) ||
        contents->size() > segment.p_memsz)
      return malformed("a segment has an impossible address or size");
    object.image.resize(std::max<uint64_t>(object.image.size(),
                                           segment.p_vaddr + segment.p_memsz));
    llvm::copy(*contents, object.image.data() + segment.p_vaddr);
  }
  return {};
}

/// Collects the kernels' descriptors, and the ends of functions by their start.
Status readSymbols(const Elf &elf, const Elf::Elf_Shdr &table,
                   CodeObject &object, std::map<uint64_t, uint64_t> &ends) {
  auto symbols = checked(elf.symbols(&table));
  NN_TRY(symbols);
  auto names = checked(elf.getStringTableForSymtab(table));
  NN_TRY(names);
  for (const Elf::Elf_Sym &symbol : *symbols) {
    Result<llvm::StringRef> name = checked(symbol.getName(*names));
    NN_TRY(name);
    bool isDescriptor =
        symbol.getType() == STT_OBJECT && name->consume_back(".kd");
    if (!isDescriptor && symbol.getType() != STT_FUNC)
      continue;
    uint64_t bytes = isDescriptor ? sizeof(KernelInfo::descriptor)
                                  : uint64_t(symbol.st_size);
    if (!fits(symbol.st_value, bytes, object.image.size()))
      return malformed("'", name->str(), "' lies outside its segments");
    if (!isDescriptor) {
      ends[symbol.st_value] = symbol.st_value + bytes;
      continue;
    }
    KernelInfo &kernel = object.kernels[name->str()];
    kernel.name = name->str();
    std::memcpy(&kernel.descriptor, &object.image[symbol.st_value], bytes);
    kernel.code.begin =
        symbol.st_value + kernel.descriptor.kernel_code_entry_byte_offset;
    kernel.explicitArgumentBytes = kernel.descriptor.kernarg_size;
    if (kernel.descriptor.kernarg_size > kMaxArgumentBytes)
      return malformed("'", kernel.name, "' has over 1 MiB of arguments");
  }
  return {};
}

/// A MessagePack value. Asking for what it does not hold gives zero or nothing.
/// LLVM's own tree would abort on some damaged input, such as a map as a key.
struct Node {
  bool read(llvm::msgpack::Reader &reader, unsigned depth = 0) {
    using llvm::msgpack::Type;
    constexpr unsigned kMaxDepth = 16;
    llvm::msgpack::Object object;
    Result<bool> found = checked(reader.read(object));
    if (!found || !*found || depth > kMaxDepth)
      return false;
    if (object.Kind == Type::UInt)
      number = object.UInt;
    if (object.Kind == Type::String)
      text = object.Raw;
    size_t count = object.Kind == Type::Map     ? 2 * object.Length
                   : object.Kind == Type::Array ? object.Length
                                                : 0;
    while (children.size() < count)
      if (!children.emplace_back().read(reader, depth + 1))
        return false;
    return true;
  }

  const Node &operator[](llvm::StringRef key) const {
    static const Node nothing;
    for (size_t i = 0; i + 1 < children.size(); i += 2)
      if (children[i].text == key)
        return children[i + 1];
    return nothing;
  }

  uint64_t number = 0;
  llvm::StringRef text;
  /// An array's elements, or a map's keys and values in turn.
  std::vector<Node> children;
};

Status readKernelMetadata(const Node &node, KernelInfo &kernel) {
  kernel.explicitArgumentBytes = 0;
  for (const Node &argument : node[".args"].children) {
    llvm::StringRef kind = argument[".value_kind"].text;
    uint64_t offset = argument[".offset"].number;
    uint64_t bytes = argument[".size"].number;
    if (!fits(offset, bytes, kernel.descriptor.kernarg_size))
      return malformed("an argument of '", kernel.name,
                       "' lies outside the kernarg segment");
    if (kind.starts_with("hidden_"))
      kernel.hiddenArguments.push_back({kind.str(), offset, bytes});
    else
      kernel.explicitArgumentBytes =
          std::max(kernel.explicitArgumentBytes, offset + bytes);
  }
  if (uint64_t limit = node[".max_flat_workgroup_size"].number)
    kernel.maxWorkItems = std::min(kernel.maxWorkItems, limit);
  if (const auto &block = node[".reqd_workgroup_size"].children;
      block.size() == 3)
    kernel.requiredBlock = {uint32_t(block[0].number),
                            uint32_t(block[1].number),
                            uint32_t(block[2].number)};
  return {};
}

Status readNotes(const Elf &elf, const Elf::Elf_Shdr &section,
                 CodeObject &object) {
  llvm::StringRef metadata;
  llvm::Error error = llvm::Error::success();
  for (const Elf::Elf_Note &note : elf.notes(section, error))
    if (note.getType() == NT_AMDGPU_METADATA && note.getName() == "AMDGPU")
      metadata = note.getDescAsStringRef(4);
  if (error)
    return malformed(llvm::toString(std::move(error)));
  if (metadata.empty())
    return {};
  llvm::msgpack::Reader reader(metadata);
  Node root;
  if (!root.read(reader))
    return malformed("its metadata is not MessagePack");
  for (const Node &node : root["amdhsa.kernels"].children) {
    llvm::StringRef symbol = node[".symbol"].text;
    symbol.consume_back(".kd");
    auto kernel = object.kernels.find(symbol.str());
    if (kernel == object.kernels.end())
      return malformed("kernel '", symbol.str(), "' has no descriptor");
    NN_TRY(readKernelMetadata(node, kernel->second));
  }
  return {};
}

} // namespace

Result<CodeObject> CodeObject::parse(std::string_view binary) {
  // LLVM reads the headers in place, so they must be aligned.
  std::vector<char> aligned(binary.begin(), binary.end());
  Result<Elf> elf = checked(Elf::create({aligned.data(), aligned.size()}));
  NN_TRY(elf);
  NN_TRY(checkHeader(elf->getHeader()));
  Result<TargetId> target = TargetId::fromElfFlags(elf->getHeader().e_flags);
  NN_TRY(target);
  CodeObject object{*target};
  NN_TRY(loadSegments(*elf, object));

  auto sections = checked(elf->sections());
  NN_TRY(sections);
  std::map<uint64_t, uint64_t> ends;
  for (const Elf::Elf_Shdr &section : *sections) {
    if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM)
      NN_TRY(readSymbols(*elf, section, object, ends));
    if (section.sh_type == SHT_RELA && (section.sh_flags & SHF_ALLOC) != 0)
      return refused("the emulator cannot load a code object with dynamic "
                     "relocations; does it use an undefined symbol?");
  }
  for (const Elf::Elf_Shdr &section : *sections)
    if (section.sh_type == SHT_NOTE)
      NN_TRY(readNotes(*elf, section, object));

  for (auto &[name, kernel] : object.kernels) {
    kernel.code.end = ends[kernel.code.begin];
    if (kernel.code.end <= kernel.code.begin)
      return malformed("kernel '", name, "' has no sized function symbol");
  }
  for (const auto &[name, kernel] : object.kernels)
    ends.erase(kernel.code.begin);
  for (auto [begin, end] : ends)
    object.subroutines.push_back({begin, end});
  return object;
}

} // namespace nnmlir::emu
