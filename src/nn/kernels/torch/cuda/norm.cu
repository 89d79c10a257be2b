// Dropout, residual and norm in one pass. A warp holds a row in its registers. A tensor that is absent is null.

constexpr int OWN = (PACKS + 31) / 32;

// `k` counts this thread's packs, and `column` the row's.
#define EACH_PACK                                                                                                      \
  _Pragma("unroll") for (int k = 0, column = threadIdx.x % 32; k < OWN; ++k, column += 32)                             \
    if (PACKS % 32 == 0 || column < PACKS)

__device__ size_t warp() { return size_t(blockIdx.x) * (blockDim.x / 32) + threadIdx.x / 32; }

__device__ float row_mean(float sum) {
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, step);
  return sum / WIDTH;
}

// Gives the row variance 1 and, under a layer norm, mean 0. Returns what it was multiplied by.
__device__ float standardize(Floats (&row)[OWN], Settings settings) {
  float sum = 0, squares = 0;
  EACH_PACK EACH_VALUE sum += row[k].at[i];
  float mean = settings.is_rms ? 0 : row_mean(sum);
  EACH_PACK EACH_VALUE {
    row[k].at[i] -= mean;
    squares += row[k].at[i] * row[k].at[i];
  }
  // Overflow must show as NaN, where it would give zeros.
  float variance = row_mean(squares), rstd = rsqrtf(variance + settings.epsilon) + 0.0f * variance;
  EACH_PACK EACH_VALUE row[k].at[i] *= rstd;
  return rstd;
}

extern "C" __global__ void drop(In input, Out output, Settings settings) {
  if (warp() >= settings.rows) return;
  size_t start = warp() * PACKS;
  EACH_PACK output[start + column] = narrow(dropped(widen(input[start + column]), start + column, settings));
}

extern "C" __global__ void normalize(In residual, In branch, const Floats *__restrict__ scales,
                                     const Floats *__restrict__ shifts, Out output, Out sums, Settings settings) {
  if (warp() >= settings.rows) return;
  size_t start = warp() * PACKS;
  Floats row[OWN];
  EACH_PACK {
    Stored stored = residual[start + column];
    if (branch) {
      Floats sum = widen(stored), term = dropped(widen(branch[start + column]), start + column, settings);
      EACH_VALUE sum.at[i] += term.at[i];
      // Rounded first, so that the way back sees the same numbers.
      sums[start + column] = stored = narrow(sum);
    }
    row[k] = widen(stored);
  }
  standardize(row, settings);
  EACH_PACK {
    Floats scale = scales[column], shift = shifts ? shifts[column] : Floats{};
    EACH_VALUE row[k].at[i] = row[k].at[i] * scale.at[i] + shift.at[i];
    output[start + column] = narrow(row[k]);
  }
}

// Each warp leaves its own sums for the scale, the shift and the branch's bias.
extern "C" __global__ void __launch_bounds__(128, WIDTH <= 768 ? 3 : 2)
    normalize_backward(In sums, const Floats *__restrict__ scales, In gradients, In grad_residual, Out grad_sum,
                   Out grad_branch, Floats *__restrict__ partial_sums, Settings settings) {
  Floats grad_scale[OWN] = {}, grad_shift[OWN] = {}, grad_bias[OWN] = {};
  for (size_t row = warp(); row < settings.rows; row += gridDim.x * (blockDim.x / 32)) {
    size_t start = row * PACKS;
    Floats normalized[OWN], grad[OWN];
    EACH_PACK {
      normalized[k] = widen(sums[start + column]);
      grad[k] = widen(gradients[start + column]);
    }
    float rstd = standardize(normalized, settings), mean = 0, projection = 0;
    EACH_PACK {
      Floats scale = scales[column];
      EACH_VALUE {
        grad_shift[k].at[i] += grad[k].at[i];
        grad_scale[k].at[i] += grad[k].at[i] * normalized[k].at[i];
        grad[k].at[i] *= scale.at[i];
        mean += grad[k].at[i];
        projection += grad[k].at[i] * normalized[k].at[i];
      }
    }
    mean = settings.is_rms ? 0 : row_mean(mean), projection = row_mean(projection);
    EACH_PACK {
      EACH_VALUE grad[k].at[i] = (grad[k].at[i] - mean - normalized[k].at[i] * projection) * rstd;
      if (grad_residual) {
        Floats term = widen(grad_residual[start + column]);
        EACH_VALUE grad[k].at[i] += term.at[i];
      }
      grad_sum[start + column] = narrow(grad[k]);
      Floats kept = dropped(grad[k], start + column, settings);
      grad_branch[start + column] = narrow(kept);
      EACH_VALUE grad_bias[k].at[i] += kept.at[i];
    }
  }
  Floats *own = partial_sums + warp() * 3 * PACKS;
  EACH_PACK own[column] = grad_scale[k], own[PACKS + column] = grad_shift[k], own[2 * PACKS + column] = grad_bias[k];
}
