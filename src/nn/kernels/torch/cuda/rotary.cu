// Rotary positions. A row is half a head, and a token has gridDim.y heads. A thread takes one pack of both halves.

__device__ void turn(In input, const Floats *__restrict__ angles, Out output, float sign, Settings settings) {
  size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x, token = thread / PACKS, column = thread % PACKS;
  size_t half = 2 * (token * gridDim.y + blockIdx.y), place = half * PACKS + column;
  if (half >= settings.rows) return;
  Floats x = widen(input[place]), y = widen(input[place + PACKS]), new_x, new_y;
  Floats cosines = angles[2 * token * PACKS + column], sines = angles[(2 * token + 1) * PACKS + column];
  EACH_VALUE {
    new_x.at[i] = x.at[i] * cosines.at[i] - y.at[i] * sines.at[i] * sign;
    new_y.at[i] = y.at[i] * cosines.at[i] + x.at[i] * sines.at[i] * sign;
  }
  output[place] = narrow(new_x);
  output[place + PACKS] = narrow(new_y);
}

extern "C" __global__ void rotate(In input, const Floats *__restrict__ angles, Out output, Settings settings) {
  turn(input, angles, output, 1, settings);
}

extern "C" __global__ void rotate_backward(In input, const Floats *__restrict__ angles, Out output, Settings settings) {
  turn(input, angles, output, -1, settings);
}
