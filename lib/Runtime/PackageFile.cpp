//===- PackageFile.cpp - Kernel packages as files -------------------------===//

#include "nn-mlir/Runtime/PackageFile.h"

#include "nn-mlir/Runtime/Serialization.h"

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace nnmlir {
namespace {

struct Close {
  void operator()(std::FILE *file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

Error systemError() { return refused(std::generic_category().message(errno)); }

Result<Package> readFrom(const std::string &path) {
  struct stat facts = {};
  if (stat(path.c_str(), &facts) != 0)
    return systemError();
  if (!S_ISREG(facts.st_mode))
    return refused("it is not a regular file");
  File file(std::fopen(path.c_str(), "rbe"));
  // The file may have been replaced meanwhile, so the size is the open one's.
  if (!file || fstat(fileno(file.get()), &facts) != 0)
    return systemError();
  if (static_cast<uint64_t>(facts.st_size) > kMaxPackageFileBytes)
    return refused("a kernel package has at most ", kMaxPackageFileBytes >> 20,
                   " MiB");
  std::string bytes(facts.st_size, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (std::ferror(file.get()))
    return systemError();
  return deserializePackage(bytes);
}

Status writeTo(std::string path, std::string_view bytes) {
  struct stat facts = {};
  if (stat(path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode))
    return refused("it is not a regular file");
  // Through a link, it is the file linked to that is replaced.
  if (char real[PATH_MAX]; realpath(path.c_str(), real))
    path = real;
  std::string temporary = concat(path, ".", std::random_device()(), ".tmp");
  File file(std::fopen(temporary.c_str(), "wbxe"));
  if (!file)
    return systemError();
  if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
      std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 &&
      std::rename(temporary.c_str(), path.c_str()) == 0)
    return {};
  Error error = systemError();
  std::remove(temporary.c_str());
  return error;
}

} // namespace

Result<Package> loadPackage(const std::string &path) {
  Result<Package> package = readFrom(path);
  if (!package)
    return refused("cannot load '", path, "': ", package.error().message);
  return package;
}

Status savePackage(const Package &package, const std::string &path) {
  if (Status written = writeTo(path, serialize(package)); !written)
    return refused("cannot write '", path, "': ", written.error().message);
  return {};
}

} // namespace nnmlir
