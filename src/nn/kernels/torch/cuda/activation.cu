// The activations of `cpu/math.rs`, each `x` times a GATE. A thread takes one pack of columns, in every gridDim.x-th row.

struct Gate {
  float value, slope;
};

__device__ Gate normal_gate(float x) {
  float t = 1 / (1 + 0.23164189f * fabsf(x)), bell = expf(-0.5f * x * x);
  float series = (((1.0614054f * t - 1.4531521f) * t + 1.4214138f) * t - 0.28449672f) * t + 0.2548296f;
  float tail = 0.5f * t * bell * series;
  return {x < 0 ? tail : 1 - tail, 0.3989423f * bell};
}

__device__ Gate logistic_gate(float x) {
  float linear = 1.5957692f, cubic = 0.071354814f * x * x;
  float small = expf(-fabsf(x * (linear + cubic))), large = 1 / (1 + small);
  return {x < 0 ? small * large : large, small * large * large * (linear + 3 * cubic)};
}

__device__ Gate sigmoid_gate(float x) {
  float small = expf(-fabsf(x)), large = 1 / (1 + small);
  return {x < 0 ? small * large : large, small * large * large};
}

__device__ Gate step_gate(float x) { return {x > 0 ? 1.0f : 0.0f, 0}; }

#define EACH_PLACE                                                                                                     \
  int column = blockIdx.y * blockDim.x + threadIdx.x;                                                                  \
  if (column >= PACKS) return;                                                                                         \
  size_t end = size_t(settings.rows) * PACKS, stride = size_t(gridDim.x) * PACKS;                                      \
  _Pragma("unroll 2") for (size_t place = size_t(blockIdx.x) * PACKS + column; place < end; place += stride)

extern "C" __global__ void activate(In input, Out output, Settings settings) {
  EACH_PLACE {
    Floats x = widen(input[place]);
    EACH_VALUE x.at[i] *= GATE(x.at[i]).value;
    output[place] = narrow(x);
  }
}

extern "C" __global__ void activate_backward(In input, In gradients, Out output, Out grad_input,
                                         Floats *__restrict__ partial_sums, Settings settings) {
  Floats sums = {};
  EACH_PLACE {
    Floats x = widen(input[place]), grad = widen(gradients[place]);
    EACH_VALUE {
      Gate gate = GATE(x.at[i]);
      grad.at[i] *= gate.value + x.at[i] * gate.slope;
      sums.at[i] += grad.at[i];
      x.at[i] *= gate.value;
    }
    output[place] = narrow(x);
    grad_input[place] = narrow(grad);
  }
  partial_sums[size_t(blockIdx.x) * PACKS + column] = sums;
}

extern "C" __global__ void gate(In gates, In factors, Out output, Settings settings) {
  EACH_PLACE {
    Floats x = widen(gates[place]), factor = widen(factors[place]);
    EACH_VALUE x.at[i] *= GATE(x.at[i]).value * factor.at[i];
    output[place] = narrow(x);
  }
}

extern "C" __global__ void gate_backward(In gates, In factors, In gradients, Out output, Out grad_gates, Out grad_factors,
                                     Settings settings) {
  EACH_PLACE {
    Floats x = widen(gates[place]), factor = widen(factors[place]), grad_gate = widen(gradients[place]), grad_factor;
    EACH_VALUE {
      Gate gate = GATE(x.at[i]);
      grad_factor.at[i] = grad_gate.at[i] * x.at[i] * gate.value;
      grad_gate.at[i] *= factor.at[i] * (gate.value + x.at[i] * gate.slope);
      x.at[i] *= gate.value * factor.at[i];
    }
    output[place] = narrow(x);
    grad_gates[place] = narrow(grad_gate);
    grad_factors[place] = narrow(grad_factor);
  }
}
