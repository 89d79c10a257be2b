// The LibTorch calls that tch lacks. Each returns null, or the message of what was thrown.

#include <ATen/DeviceAccelerator.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/autograd.h>

#include <cstring>
#include <string>
#include <vector>

namespace {

using In = const at::Tensor *;

enum class AttentionKernel { Flash, Efficient };
constexpr int64_t CAUSAL_FROM_BOTTOM_RIGHT = 2;

template <typename Work> const char *catching(Work work) noexcept {
  thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (const c10::Error &error) {
    message = error.what_without_backtrace();
  } catch (const std::exception &error) {
    message = error.what();
  } catch (...) {
    message = "LibTorch threw an unknown exception";
  }
  return message.c_str();
}

std::vector<at::Tensor> list(const In *tensors, size_t count) {
  std::vector<at::Tensor> all;
  for (size_t index = 0; index < count; ++index) all.push_back(*tensors[index]);
  return all;
}

} // namespace

extern "C" {

const char *tripos_gradients(In root, In seed, const In *leaves, size_t count, at::Tensor **found) {
  return catching([&] {
    auto gradients = torch::autograd::grad({*root}, list(leaves, count), {*seed});
    for (size_t index = 0; index < count; ++index) found[index] = new at::Tensor(gradients[index]);
  });
}

// The tensors are query, key and value, and the offsets of the queries' and of the keys' runs.
// `window` is how far back and ahead a query sees, or -1 for no limit, with the ends of the two runs aligned.
const char *tripos_attention(int kernel, const In *tensors, const int64_t *longest, const int64_t *window, double scale,
                             double dropout, at::Tensor **context) {
  return catching([&] {
    const auto &query = *tensors[0], &key = *tensors[1], &value = *tensors[2];
    const bool is_causal = window[1] == 0;
    if (AttentionKernel(kernel) == AttentionKernel::Flash) {
      auto limit = [](int64_t positions) { return positions < 0 ? std::nullopt : std::optional(positions); };
      auto results = at::_flash_attention_forward(query, key, value, *tensors[3], *tensors[4], longest[0], longest[1],
                                                  dropout, is_causal, /*return_debug_mask=*/false, scale,
                                                  limit(window[0]), limit(window[1]));
      *context = new at::Tensor(std::get<0>(results));
    } else {
      TORCH_CHECK(window[0] < 0 && window[1] <= 0, "only flash attention has windows");
      // This one takes ragged sequences as a batch of one.
      auto results = at::_efficient_attention_forward(
          query.unsqueeze(0), key.unsqueeze(0), value.unsqueeze(0), /*bias=*/std::nullopt, *tensors[3], *tensors[4],
          longest[0], longest[1], dropout, is_causal ? CAUSAL_FROM_BOTTOM_RIGHT : 0, /*compute_log_sumexp=*/true, scale);
      *context = new at::Tensor(std::get<0>(results).squeeze(0));
    }
  });
}

const char *tripos_cuda_version(uint32_t *version) {
  return catching([&] { *version = at::detail::getCUDAHooks().versionCUDART(); });
}

const char *tripos_cuda_configuration(const char **text) {
  thread_local std::string configuration;
  return catching([&] {
    configuration = at::detail::getCUDAHooks().showConfig();
    *text = configuration.c_str();
  });
}

// Each slot is a weight, its gradient and its two moments. The host waits only once, for the norm, after all is queued.
const char *tripos_adamw(const In *slots, const double *rates, size_t count, const double *settings, double *norm) {
  return catching([&] {
    auto column = [&](size_t part, size_t from, size_t to) {
      std::vector<at::Tensor> tensors;
      for (size_t slot = from; slot < to; ++slot) tensors.push_back(*slots[4 * slot + part]);
      return tensors;
    };
    auto total = at::stack(at::_foreach_norm(column(1, 0, count), 2)).norm();
    auto step = at::full({}, settings[0], total.options()), skip = total.isfinite().logical_not().to(at::kFloat);
    std::optional<at::Tensor> divisor;
    if (settings[1] > 0) divisor = total.add(1e-6).div(settings[1]).clamp_min(1);
    for (size_t from = 0, to = 0; from < count; from = to) {
      const double learning_rate = rates[2 * from], decay = rates[2 * from + 1];
      while (to < count && rates[2 * to] == learning_rate && rates[2 * to + 1] == decay) ++to;
      at::_fused_adamw_(column(0, from, to), column(1, from, to), column(2, from, to), column(3, from, to), {},
                        std::vector<at::Tensor>(to - from, step), learning_rate, settings[2], settings[3], decay,
                        settings[4], false, false, divisor, skip);
    }
    *norm = total.item<double>();
  });
}

const char *tripos_adopt(float *values, int64_t count, void *owner, void (*release)(void *), at::Tensor **tensor) {
  return catching([&] { *tensor = new at::Tensor(at::from_blob(values, {count}, [=](void *) { release(owner); })); });
}

const char *tripos_send(In tensor, size_t gpu, at::Tensor **sent) {
  return catching([&] {
    // Not `copy_`, which would wake a thread on every core.
    auto pinned = at::empty(tensor->sizes(), tensor->options().pinned_memory(true));
    std::memcpy(pinned.data_ptr(), tensor->data_ptr(), tensor->nbytes());
    *sent = new at::Tensor(pinned.to(at::Device(at::kCUDA, gpu), pinned.scalar_type(), true));
  });
}

const char *tripos_peak_memory(size_t gpu, uint64_t *bytes) {
  return catching([&] { *bytes = at::accelerator::getDeviceStats(gpu).allocated_bytes[0].peak; });
}
}
