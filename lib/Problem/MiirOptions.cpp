//===- MiirOptions.cpp - The option strings of Miir hosts -----------------===//

#include "nn-mlir/Problem/MiirOptions.h"

#include "Syntax.h"

#include <algorithm>

using namespace nnmlir;

// clang-format off
static constexpr FlagName kRequiredKeys[] = {
    {"operation"}, {"arch"}, {"batchsize"}, {"groupsize"}, {"in_channels"},
    {"out_channels"}, {"in_h"}, {"in_w"}, {"out_h"}, {"out_w"}, {"fil_h"},
    {"fil_w"}, {"in_layout"}, {"fil_layout"}, {"out_layout"}, {"in_type"},
    {"fil_type"}, {"out_type"}};

static constexpr FlagName kOptionalKeys[] = {
    {"num_cu"}, {"num_chiplets"}, {"x2"}, {"kernel_id"}, {"kernel_name"},
    {"perf_config"}, {"conv_stride_h"}, {"conv_stride_w"}, {"dilation_h"},
    {"dilation_w"}, {"padding_h"}, {"padding_w"}};
// clang-format on

/// What the keys of each tensor start with, in the order of TensorRole.
static constexpr std::array<std::string_view, 3> kTensorPrefixes = {"in", "fil",
                                                                    "out"};

/// Hosts parse on a hot path, where `concat` would take most of the time.
static std::string glue(std::string_view first, std::string_view second) {
  return std::string(first).append(second);
}

/// Unlike a pasted command, a host's string has no quotes or comments.
static Words splitAtSpaces(std::string_view text) {
  auto isSpace = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  Words words;
  words.reserve(2 * (std::size(kRequiredKeys) + std::size(kOptionalKeys)));
  for (auto end = text.begin();;) {
    auto begin = std::find_if_not(end, text.end(), isSpace);
    if (begin == text.end())
      return words;
    end = std::find_if(begin, text.end(), isSpace);
    words.emplace_back(begin, end);
  }
}

static Result<Direction> parseOperation(std::string_view text) {
  static constexpr std::pair<std::string_view, Direction> kSuffixes[] = {
      {"", Direction::Forward},
      {"_bwd_data", Direction::BackwardData},
      {"_bwd_weight", Direction::BackwardWeight}};
  for (auto [suffix, direction] : kSuffixes)
    if (text == glue("conv2d", suffix) || text == glue("conv", suffix))
      return direction;
  return refused("expected --operation (", quote(text),
                 ") to be conv2d, conv2d_bwd_data or conv2d_bwd_weight");
}

static SpatialAxis readAxis(Flags &flags, char letter) {
  auto read = [&](std::string_view prefix, int64_t absent) {
    return flags.integerIn(glue(prefix, "_") + letter, absent, absent,
                           kMaxExtent);
  };
  SpatialAxis axis = {.input = read("in", 1),
                      .filter = read("fil", 1),
                      .stride = read("conv_stride", 1),
                      .dilation = read("dilation", 1),
                      .padStart = read("padding", 0),
                      .padEnd = read("padding", 0)};
  int64_t output = read("out", 1);
  if (output == axis.output())
    return axis;

  // The host breaks the formula in two ways: it rewrites the stride to 1 where
  // the output is 1, and its "same" mode keeps ceil(in / stride) outputs. The
  // end padding then follows from the output.
  __int128 padEnd = __int128{axis.stride} * (output - 1) +
                    __int128{axis.dilation} * (axis.filter - 1) + 1 -
                    axis.input - axis.padStart;
  bool explained = output == 1 || output == (axis.input - 1) / axis.stride + 1;
  if (explained && padEnd <= kMaxExtent)
    axis.padEnd = static_cast<int64_t>(padEnd);
  else
    flags.fail(refused("expected --out_", letter, " (", output, ") to be ",
                       axis.output(), ", which follows from the other keys"));
  return axis;
}

static Status readTensors(const Flags &flags, ConvRequest &request) {
  ConvProblem &problem = request.problem;
  for (TensorRole role : kTensorRoles) {
    std::string_view prefix = kTensorPrefixes[static_cast<size_t>(role)];
    std::string layoutKey = glue(prefix, "_layout");
    std::string typeKey = glue(prefix, "_type");
    Result<std::string> layout = parseLayout(flags.text(layoutKey), problem,
                                             role, flags.spelling(layoutKey));
    NN_TRY(layout);
    Result<NamedType> type =
        parseTypeName(flags.text(typeKey), flags.spelling(typeKey));
    NN_TRY(type);
    problem.tensor(role).layout = *layout;
    problem.tensor(role).type = type->type;
    request.float8FollowsTarget |= type->followsTarget;
  }
  return {};
}

Result<MiirOptions> nnmlir::parseMiirOptions(std::string_view text) {
  std::vector<FlagName> keys(std::begin(kRequiredKeys),
                             std::end(kRequiredKeys));
  keys.insert(keys.end(), std::begin(kOptionalKeys), std::end(kOptionalKeys));
  MiirOptions options;
  Words words = splitAtSpaces(text);
  Result<Flags> flags = Flags::parse(words, keys, &options.unknownKeys);
  NN_TRY(flags);
  for (const FlagName &key : kRequiredKeys)
    flags->require(key.name);
  NN_TRY(flags->status());

  options.matrixCores = flags->integerIn("x2", 0, 0, 2);
  options.kernelId = flags->integerIn("kernel_id", 0, 0, INT32_MAX);
  options.computeUnits = flags->integerIn("num_cu", 0, 0, INT32_MAX);
  options.perfConfig = flags->text("perf_config");

  ConvRequest &request = options.request;
  request.text = text;
  request.kernelName = flags->text("kernel_name");
  request.target = flags->text("arch");
  constexpr std::string_view kTriple = "amdgcn-amd-amdhsa:";
  if (request.target.starts_with(kTriple))
    request.target.erase(0, kTriple.size());
  if (!request.target.starts_with("gfx"))
    return refused("expected --arch (", quote(flags->text("arch")),
                   ") to name an AMD chip, such as gfx942");

  ConvProblem &problem = request.problem;
  Result<Direction> direction = parseOperation(flags->text("operation"));
  NN_TRY(direction);
  problem.direction = *direction;
  problem.batch = flags->integer("batchsize", 1);
  problem.groups = flags->integer("groupsize", 1);
  problem.inChannels = flags->integer("in_channels", 1);
  problem.outChannels = flags->integer("out_channels", 1);
  problem.spatial = {readAxis(*flags, 'h'), readAxis(*flags, 'w')};
  // First, since a 3-D problem shows only in its layouts.
  NN_TRY(readTensors(*flags, request));
  NN_TRY(flags->status());
  nameTensors(request);
  NN_TRY(validate(problem));
  return options;
}
