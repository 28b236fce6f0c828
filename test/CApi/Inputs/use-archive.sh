# Usage: use-archive.sh FOLDER_OF_THE_ARCHIVE CMAKE CC HIP_LIBRARY
set -eu
cmake=$2 cc=$3 hip=$4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir prefix
tar -xzf "$1"/nn-mlir-*.tar.gz -C prefix --strip-components 1
(cd prefix && find . ! -type d ! -name '*.md' | sort)
examples=prefix/share/doc/nn-mlir/examples
strict='-std=c99 -Wall -Wextra -Wpedantic -Werror'

echo == cmake
"$cmake" -S $examples -B out -G Ninja "-DCMAKE_PREFIX_PATH=$work/prefix" \
  "-DCMAKE_C_COMPILER=$cc" "-DCMAKE_C_FLAGS=$strict" >&2
"$cmake" --build out >&2
out/conv box.nnpk

echo == packages
prefix/bin/nn-run "conv -n 1 -c 2 -H 4 -W 4 -k 3 -F 1" --emit package -o conv.nnpk
head -c 100 conv.nnpk >short.nnpk
NN_HIP_LIBRARY=$hip out/run_package box.nnpk
NN_HIP_LIBRARY=$hip out/run_package conv.nnpk
out/run_package short.nnpk 2>&1 && exit 1

command -v pkg-config >/dev/null || exit 0
echo == pkg-config
PKG_CONFIG_PATH=$(find prefix -name pkgconfig)
export PKG_CONFIG_PATH LD_LIBRARY_PATH="$PKG_CONFIG_PATH/.."
"$cc" $strict $examples/conv.c $(pkg-config --cflags --libs nn-mlir) -o conv
"$cc" $strict $examples/run_package.c $(pkg-config --cflags --libs nn-mlir-runtime) -o run
./conv
NN_HIP_LIBRARY=$hip ./run box.nnpk
