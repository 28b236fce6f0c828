//===- HostDispatch.h - Hot loops, compiled for two kinds of host -*- C++
//-*-===//

#ifndef NN_MLIR_LIB_EMULATOR_HOSTDISPATCH_H
#define NN_MLIR_LIB_EMULATOR_HOSTDISPATCH_H

namespace nnmlir::emu {

/// For what a hot loop calls: only inlined code is compiled for the wide host.
#define NN_EMU_INLINE [[gnu::always_inline]] inline

/// `Fastest<f>::get()` is a function like `f`, compiled for AVX2 if the host
/// has it. `target_clones` would do this, were it allowed on templates.
template <auto Body>
struct Fastest;

template <typename Outcome, typename... Arguments,
          Outcome (*Body)(Arguments...)>
struct Fastest<Body> {
  using Function = Outcome (*)(Arguments...);

#if defined(__x86_64__)
  [[gnu::target("avx2,fma,f16c,bmi,bmi2"),
    gnu::flatten]] static Outcome wide(Arguments... arguments) {
    return Body(arguments...);
  }

  static Function get() {
    // Every processor with these has F16C, which not all compilers can test.
    bool isWide = __builtin_cpu_supports("avx2") &&
                  __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi2");
    return isWide ? wide : Body;
  }
#else
  static Function get() { return Body; }
#endif
};

} // namespace nnmlir::emu

#endif // NN_MLIR_LIB_EMULATOR_HOSTDISPATCH_H
