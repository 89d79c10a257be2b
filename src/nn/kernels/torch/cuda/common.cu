// Loading, storing and dropout. A row has WIDTH values, which are moved PACK at a time, and are bf16 if BF16 is 1.

constexpr int PACKS = WIDTH / PACK;

#define EACH_VALUE _Pragma("unroll") for (int i = 0; i < PACK; ++i)

struct alignas(PACK > 1 ? 16 : 4) Floats {
  float at[PACK];
};

#if BF16
struct alignas(2 * PACK) Stored {
  unsigned short at[PACK];
};

__device__ Floats widen(Stored stored) {
  Floats floats;
  EACH_VALUE floats.at[i] = __uint_as_float(unsigned(stored.at[i]) << 16);
  return floats;
}

__device__ Stored narrow(Floats floats) {
  Stored stored;
#if PACK == 1
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(stored.at[0]) : "f"(floats.at[0]));
#else
  unsigned *pairs = reinterpret_cast<unsigned *>(&stored);
  EACH_VALUE if (i % 2) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pairs[i / 2]) : "f"(floats.at[i]), "f"(floats.at[i - 1]));
#endif
  return stored;
}
#else
using Stored = Floats;
__device__ Floats widen(Stored stored) { return stored; }
__device__ Stored narrow(Floats floats) { return floats; }
#endif

using In = const Stored *__restrict__;
using Out = Stored *__restrict__;

struct Settings {
  unsigned long long seed;
  unsigned threshold;
  float scale;
  int rows;
  float epsilon;
  int is_rms;
};

// The hash of `dropout.rs`. `place` counts packs from the start of the matrix.
__device__ Floats dropped(Floats values, size_t place, Settings settings) {
  EACH_VALUE {
    unsigned hash = unsigned(place * PACK + i) * 0x9e3779b1u + unsigned(settings.seed);
    hash = (hash ^ hash >> 16) * 0x21f0aaadu ^ unsigned(settings.seed >> 32);
    hash = (hash ^ hash >> 15) * 0x735a2d97u;
    values.at[i] *= hash < settings.threshold ? 0.0f : settings.scale;
  }
  return values;
}
