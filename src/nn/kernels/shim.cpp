// The LibTorch calls that tch lacks. Each returns null, or the message of what was thrown.

#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/autograd.h>

#include <string>
#include <vector>

namespace {

using In = const at::Tensor *;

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

const char *tripos_flash_attention(const In *tensors, const int64_t *longest, double dropout, at::Tensor **context) {
  return catching([&] {
    auto results = at::_flash_attention_forward(*tensors[0], *tensors[1], *tensors[2], *tensors[3], *tensors[4],
                                                longest[0], longest[1], dropout, false, false);
    *context = new at::Tensor(std::get<0>(results));
  });
}

const char *tripos_norm(const In *tensors, size_t count, double *norm) {
  return catching([&] { *norm = at::stack(at::_foreach_norm(list(tensors, count), 2)).norm().item<double>(); });
}

const char *tripos_adamw(const In *columns, size_t count, const double *settings) {
  return catching([&] {
    auto column = [&](size_t index) { return list(columns + index * count, count); };
    auto scalar = [&](double value) { return at::full({}, value, columns[0]->options()); };
    std::vector<at::Tensor> steps(count, scalar(settings[0]));
    std::optional<at::Tensor> divisor;
    if (settings[1] != 1.0) divisor = scalar(settings[1]);
    at::_fused_adamw_(column(0), column(1), column(2), column(3), {}, steps, settings[2], settings[3], settings[4],
                      settings[5], settings[6], false, false, divisor);
  });
}

const char *tripos_peak_memory(size_t gpu, uint64_t *bytes) {
  return catching([&] { *bytes = at::accelerator::getDeviceStats(gpu).allocated_bytes[0].peak; });
}
}
