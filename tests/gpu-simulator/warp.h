// CUDA's execution model on one CPU thread. Each lane of a warp is a coroutine, and a shuffle yields to the next lane.

#include <math.h>
#include <setjmp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __device__ static inline
#define __global__
#define __launch_bounds__(...)

struct Dim {
  unsigned x, y, z;
};
static Dim threadIdx, blockIdx, blockDim, gridDim;

__device__ float rsqrtf(float x) { return 1 / sqrtf(x); }

__device__ float __uint_as_float(unsigned bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Rounds to the nearest, and a tie to the even one.
__device__ unsigned to_bf16(float value) {
  unsigned bits;
  memcpy(&bits, &value, sizeof bits);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

namespace {
namespace lanes {

constexpr unsigned COUNT = 32;

struct Lane {
  jmp_buf place;
  bool is_done;
  unsigned shuffles;
  // Two, since a lane may be one shuffle ahead of the lane that reads it.
  float sent[2];
  alignas(16) char stack[1 << 17];
} all[COUNT];

jmp_buf scheduler;
void (*kernel)(void **arguments);
void **arguments;

Lane &current() { return all[threadIdx.x % COUNT]; }

// Not `swapcontext`, which makes a system call each time.
__attribute__((noinline)) void jump(jmp_buf from, jmp_buf to) {
  if (!_setjmp(from))
    _longjmp(to, 1);
}

void serve() {
  while (true) {
    jump(current().place, scheduler);
    kernel(arguments);
    current().is_done = true;
  }
}

// Leaves a lane waiting for its first kernel, on its own stack.
__attribute__((noinline)) void start(Lane &lane) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = lane.stack;
  context.uc_stack.ss_size = sizeof lane.stack;
  makecontext(&context, serve, 0);
  if (!_setjmp(scheduler))
    setcontext(&context);
}

void run_warp(unsigned first_thread) {
  for (Lane &lane : all)
    lane.is_done = false, lane.shuffles = 0;
  for (bool is_running = true; is_running;) {
    is_running = false;
    for (threadIdx.x = first_thread; threadIdx.x < first_thread + COUNT; ++threadIdx.x) {
      if (current().is_done)
        continue;
      is_running = true;
      jump(scheduler, current().place);
    }
  }
}

void run_grid(Dim grid, Dim block) {
  static bool has_started = false;
  for (threadIdx.x = 0; !has_started && threadIdx.x < COUNT; ++threadIdx.x)
    start(current());
  has_started = true;
  gridDim = grid, blockDim = block;
  for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y)
    for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x)
      for (unsigned first = 0; first < block.x; first += COUNT)
        run_warp(first);
}

template <class... Parameters> struct Call {
  // A braced list is evaluated from left to right, so each parameter takes the next address.
  Call(void (*function)(Parameters...), Parameters... values) { function(values...); }
};

template <class... Parameters> void call(void (*function)(Parameters...), void **addresses) {
  Call<Parameters...>{function, *static_cast<Parameters *>(*addresses++)...};
}

} // namespace lanes
} // namespace

static float __shfl_xor_sync(unsigned, float value, int distance) {
  lanes::Lane &lane = lanes::current(), &other = lanes::all[(threadIdx.x ^ distance) % lanes::COUNT];
  unsigned turn = lane.shuffles++;
  lane.sent[turn % 2] = value;
  lanes::jump(lane.place, lanes::scheduler);
  if (other.shuffles <= turn) {
    fputs("simulator: a lane left a shuffle that its warp waits in\n", stderr);
    abort();
  }
  return other.sent[turn % 2];
}

#define LAUNCHER(name)                                                                                                 \
  extern "C" void launch_##name(Dim grid, Dim block, void **arguments) {                                               \
    lanes::kernel = [](void **addresses) { lanes::call(name, addresses); };                                            \
    lanes::arguments = arguments;                                                                                      \
    lanes::run_grid(grid, block);                                                                                      \
  }
