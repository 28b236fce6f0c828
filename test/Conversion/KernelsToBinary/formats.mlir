// RUN: nn-opt %s --convert-kernels-to-binary | FileCheck %s --check-prefixes=BINARY,PTX --implicit-check-not=gpu.module
// RUN: nn-opt %s --convert-kernels-to-binary=format=asm | FileCheck %s --check-prefixes=ASM,PTX
// RUN: nn-opt %s --convert-kernels-to-binary=format=llvm | FileCheck %s --check-prefix=LLVM
// RUN: not nn-opt %s --convert-kernels-to-binary=format=cubin 2>&1 | FileCheck %s --check-prefix=FORMAT
// RUN: env TMPDIR=%t/missing not nn-opt %s --convert-kernels-to-binary 2>&1 | FileCheck %s --check-prefix=TEMPORARY
// FORMAT: error: expected the format llvm, asm or binary, but got 'cubin'
// TEMPORARY: error: cannot create a temporary file for the linker

// Linking leaves no file behind.
// RUN: rm -rf %t && mkdir %t && env TMPDIR=%t nn-opt %s --convert-kernels-to-binary -o /dev/null && rmdir %t

// BINARY: gpu.binary @amd {{.*}}#gpu.kernel_metadata<"k", {{.*}}vgpr_count = {{.*}} bin = "\7FELF
// ASM: gpu.binary @amd {{.*}} assembly = "{{.*}}amdgcn-amd-amdhsa--gfx942{{.*}}s_endpgm
// LLVM: gpu.binary @amd {{.*}} offload = "{{.*}}define amdgpu_kernel void @k()
gpu.module @amd [#rocdl.target<chip = "gfx942">] {
  llvm.func @k() attributes {rocdl.kernel} {
    llvm.return
  }
}

// PTX: gpu.binary @nvidia {{.*}} assembly = "{{.*}}.target sm_80{{.*}}.entry k(
// LLVM: gpu.binary @nvidia {{.*}} offload = "{{.*}}define ptx_kernel void @k()
gpu.module @nvidia [#nvvm.target<chip = "sm_80", features = "+ptx71">] {
  llvm.func @k() attributes {nvvm.kernel} {
    llvm.return
  }
}
