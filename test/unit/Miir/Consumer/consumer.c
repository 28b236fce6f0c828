/* Compiles one kernel through an installed Miir library, from C. */

#include <Miir.h>

#if MIIR_VERSION_FLAT != EXPECTED_VERSION
#error The header is not that of the library.
#endif

int main(void) {
  MiirHandle handle = miirCreateHandle(
      " --operation conv2d --arch gfx906 --groupsize 1 --batchsize 1"
      " --fil_layout GNCHW --in_layout NGCHW --out_layout NGCHW"
      " --fil_type fp32 --in_type fp32 --out_type fp32"
      " --in_channels 4 --out_channels 4 --fil_h 1 --fil_w 1"
      " --in_h 4 --in_w 4 --out_h 4 --out_w 4");
  size_t size = 0;
  miirLowerBin(handle);
  miirBufferGet(handle, NULL, &size);
  miirDestroyHandle(handle);
  return size == 0 || sizeof(StridedMemRef5D) != 64;
}
