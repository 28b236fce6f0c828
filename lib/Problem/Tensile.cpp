//===- Tensile.cpp - Tensile's convolution identifiers --------------------===//

#include "nn-mlir/Problem/Tensile.h"

#include "Syntax.h"
#include "nn-mlir/Problem/Contraction.h"

#include <algorithm>

using namespace nnmlir;

namespace {
/// A group of the size vector, and the key that older identifiers give it.
struct SizeGroup {
  std::string_view key;
  int64_t SpatialAxis::*field;
};
} // namespace

static constexpr std::array<SizeGroup, 6> kSizeGroups = {{
    {"spatial", &SpatialAxis::input},
    {"filter", &SpatialAxis::filter},
    {"stride", &SpatialAxis::stride},
    {"dilation", &SpatialAxis::dilation},
    {"padStart", &SpatialAxis::padStart},
    {"padEnd", &SpatialAxis::padEnd},
}};

/// In the order of Direction.
static constexpr std::array<std::string_view, 3> kDirectionNames = {
    "ConvolutionForward", "ConvolutionBackwardData",
    "ConvolutionBackwardWeights"};

/// In a key: the value is given at run time, by the size vector.
static constexpr int64_t kFromSizes = -1;

/// The tensors whose formats an identifier lists: A, B and D.
static std::array<TensorRole, 3> formatRoles(const ConvProblem &problem) {
  auto [a, b] = problem.operandRoles();
  return {a, b, problem.resultRole()};
}

static Status checkFormat(std::string_view format, TensorRole role) {
  std::vector<std::string_view> known = {"NCHW",  "NHWC",  "CNHW",
                                         "NCDHW", "NDHWC", "CNDHW"};
  if (role == TensorRole::Filter)
    known = {"KCYX",  "CKYX",  "KYXC",  "CYXK",
             "KCZYX", "CKZYX", "CZYXK", "KZYXC"};
  if (std::ranges::find(known, format) != known.end())
    return {};
  return refused(
      "expected the ", role == TensorRole::Filter ? "weight" : "activation",
      " format (", quote(format), ") to be one of ", join(known, ", "));
}

static Status readFormats(std::span<const std::string_view> formats,
                          ConvProblem &problem) {
  problem.spatial.resize(formats[0].size() == 5 ? 3 : 2);
  for (size_t i = 0; TensorRole role : formatRoles(problem)) {
    std::string_view format = formats[i++];
    if (role == TensorRole::Filter && format == "KCHW")
      format = "KCYX";
    NN_TRY(checkFormat(format, role));
    if (format.size() != formats[0].size())
      return refused("the formats ", formats[0], " and ", format,
                     " differ in their number of spatial axes");
    Result<std::string> layout = parseLayout(format, problem, role, "a format");
    NN_TRY(layout);
    problem.tensor(role).layout = *layout;
  }
  return {};
}

static Status readSizes(const std::vector<int64_t> &sizes,
                        ConvProblem &problem) {
  size_t rank = problem.spatial.size();
  if (sizes.size() != kSizeGroups.size() * rank)
    return refused("expected ", kSizeGroups.size() * rank, " sizes for ", rank,
                   " spatial axes, but got ", sizes.size());
  for (size_t next = 0; const SizeGroup &group : kSizeGroups)
    for (size_t axis = rank; axis-- > 0;)
      problem.spatial[axis].*group.field = sizes[next++];
  return {};
}

/// Compares an old key with the size vector, or takes it in place of one.
static Status readSizeKey(const SizeGroup &group, std::string_view text,
                          bool hasSizes, ConvProblem &problem) {
  auto values = parseIntegers(text, group.key, 'x');
  NN_TRY(values);
  size_t rank = problem.spatial.size();
  if (rank == 2 && values->size() == 3 &&
      values->back() == SpatialAxis().*group.field)
    values->pop_back();
  if (values->size() != rank)
    return refused("expected ", rank, " extents in the key ", group.key,
                   ", but got ", quote(text));
  for (size_t axis = 0; axis < rank; ++axis) {
    int64_t value = (*values)[axis];
    int64_t &field = problem.spatial[axis].*group.field;
    if (!hasSizes && value == kFromSizes)
      return refused("missing --sizes, which the -1 in the key ", group.key,
                     " calls for");
    if (hasSizes && value != kFromSizes && value != field)
      return refused("the key ", group.key, " gives the ",
                     problem.spatialAxisName(axis), " ", value,
                     ", but the size vector gives it ", field);
    if (!hasSizes)
      field = value;
  }
  return {};
}

static Status readKey(std::string_view part, bool hasSizes,
                      ConvProblem &problem) {
  std::vector<std::string_view> pieces = split(part, ':');
  if (pieces.size() != 2)
    return refused("expected key:value in the identifier, but got ",
                   quote(part));
  std::string_view key = pieces[0], text = pieces[1];
  for (const SizeGroup &group : kSizeGroups)
    if (group.key == key)
      return readSizeKey(group, text, hasSizes, problem);
  // The numbering of indices, and the collapsing of spatial ones below, are
  // choices of Tensile's kernels that leave the convolution as it is.
  if (key == "indices")
    return {};
  if (key != "groups" && key != "spatialDims" && key != "ps")
    return refused("unknown key ", quote(key), " in the identifier");
  Result<int64_t> value = parseInteger(text, key);
  NN_TRY(value);
  int64_t plain = key == "ps" ? 0 : std::ssize(problem.spatial);
  if (key == "groups")
    problem.groups = *value;
  else if (*value != plain && *value != 1)
    return refused("expected ", key, " (", *value, ") to be ", plain,
                   ", or 1 for collapsed axes");
  return {};
}

Result<ConvProblem> nnmlir::fromTensile(const TensileConv &conv) {
  std::vector<std::string_view> parts = split(conv.identifier, '_');
  if (parts.size() < 4)
    return refused("expected the identifier (", quote(conv.identifier),
                   ") to have a direction and three formats, joined by '_'");
  const auto *direction = std::ranges::find(kDirectionNames, parts[0]);
  if (direction == kDirectionNames.end())
    return refused("expected the direction (", quote(parts[0]),
                   ") to be one of ", join(kDirectionNames, ", "));

  ConvRequest request;
  ConvProblem &problem = request.problem;
  problem.direction =
      static_cast<Direction>(direction - kDirectionNames.begin());
  problem.batch = conv.batch;
  problem.inChannels = conv.inChannels;
  problem.outChannels = conv.outChannels;
  setOperandTypes(problem, conv.type, conv.type);
  nameTensors(request);
  NN_TRY(readFormats(std::span(parts).subspan(1, 3), problem));
  bool hasSizes = !conv.sizes.empty();
  if (hasSizes)
    NN_TRY(readSizes(conv.sizes, problem));
  else if (conv.identifier.find("_spatial:") == std::string::npos)
    return refused("missing --sizes");
  for (std::string_view part : std::span(parts).subspan(4))
    NN_TRY(readKey(part, hasSizes, problem));
  NN_TRY(validate(problem));
  return problem;
}

std::optional<ConvTensor> nnmlir::plainTensor(const ConvProblem &problem,
                                              TensorRole role) {
  ConvProblem plain = problem;
  ConvTensor &tensor = plain.tensor(role);
  std::erase(tensor.layout, 'g');
  tensor.strides.clear();
  bool dense = tensor.offset == 0;
  for (char letter : tensor.layout + 'g')
    dense &= problem.extentInGroup(letter) == 1 ||
             problem.strideInGroup(role, letter) ==
                 plain.strideInGroup(role, letter);
  return dense ? std::optional(tensor) : std::nullopt;
}

Result<TensileConv> nnmlir::toTensile(const ConvProblem &problem) {
  if (problem.tf32 || problem.hasDynamicExtents())
    return refused("Tensile's notation has neither tf32 nor dynamic extents");
  if (!problem.epilogue.empty())
    return refused("Tensile's notation has no epilogue");
  std::array<TensorRole, 3> roles = formatRoles(problem);
  TensileConv conv = {
      .identifier =
          std::string(kDirectionNames[static_cast<size_t>(problem.direction)]),
      .batch = problem.batch,
      .inChannels = problem.inChannels,
      .outChannels = problem.outChannels,
      .type = problem.tensor(roles[0]).type};
  if (problem.tensor(roles[1]).type != conv.type ||
      problem.tensor(roles[2]).type != usualResultType(conv.type))
    return refused("Tensile's notation has no mixed types");

  for (TensorRole role : roles) {
    std::optional<ConvTensor> tensor = plainTensor(problem, role);
    if (!tensor)
      return refused("Tensile's formats cannot express how ",
                     problem.tensor(role).name, " lies in memory");
    ConvProblem plain = problem;
    plain.tensor(role) = *tensor;
    std::string format = printLayout(plain, role);
    NN_TRY(checkFormat(format, role));
    conv.identifier += "_" + format;
  }
  std::string indices = contractionIndexNames(problem);
  std::erase(indices, 'G');
  conv.identifier += concat("_spatialDims:", problem.spatial.size(),
                            "_indices:", join(indices, "."));
  if (problem.groups > 1)
    conv.identifier += concat("_groups:", problem.groups);
  for (const SizeGroup &group : kSizeGroups)
    for (size_t axis = problem.spatial.size(); axis-- > 0;)
      conv.sizes.push_back(problem.spatial[axis].*group.field);
  return conv;
}

Result<ConvRequest> nnmlir::parseTensileLine(std::string_view text) {
  static constexpr FlagName kFlags[] = {{"sizes"},
                                        {"batchsize", 'n'},
                                        {"in_channels", 'c'},
                                        {"out_channels", 'k'},
                                        {"type"}};
  Words words = splitWords(text);
  if (words.empty())
    return refused("expected a Tensile identifier");
  Result<Flags> flags = Flags::parse(std::span(words).subspan(1), kFlags);
  NN_TRY(flags);
  for (const FlagName &flag : kFlags)
    if (flag.letter != 0 && !flags->has(flag.name))
      return refused("missing -", flag.letter,
                     ": N, C and K are not in a Tensile size vector");
  Result<NamedType> type = parseTypeName(flags->text("type", "f32"), "--type");
  NN_TRY(type);
  TensileConv conv = {.identifier = words[0],
                      .sizes = flags->integers("sizes"),
                      .batch = flags->integer("batchsize", 1),
                      .inChannels = flags->integer("in_channels", 1),
                      .outChannels = flags->integer("out_channels", 1),
                      .type = type->type};
  NN_TRY(flags->status());
  Result<ConvProblem> problem = fromTensile(conv);
  NN_TRY(problem);
  return ConvRequest{.problem = *problem,
                     .text = join(words, " "),
                     .float8FollowsTarget = type->followsTarget};
}

std::string nnmlir::printTensileLine(const TensileConv &conv) {
  return concat(conv.identifier, " --sizes ", join(conv.sizes, ","), " -n ",
                conv.batch, " -c ", conv.inChannels, " -k ", conv.outChannels,
                " --type ", toString(conv.type));
}
