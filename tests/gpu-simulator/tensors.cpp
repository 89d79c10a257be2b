// Part of libtorch_cuda.so. A CUDA tensor is host memory under another label, and each operation runs its CPU kernel.

#include "cards.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <atomic>
#include <cstring>
#include <set>
#include <utility>

namespace {

using namespace c10;
using at::Tensor;

constexpr int MOST_CARDS = 8;
std::atomic<int64_t> held_bytes[MOST_CARDS], peak_bytes[MOST_CARDS];
thread_local DeviceIndex current_card = 0;

// There is one stream, and work is done by the time that its call returns.
struct Guard final : impl::DeviceGuardImplInterface {
  DeviceType type() const override { return kCUDA; }
  Device exchangeDevice(Device device) const override { return {kCUDA, std::exchange(current_card, device.index())}; }
  Device getDevice() const override { return {kCUDA, current_card}; }
  void setDevice(Device device) const override { current_card = device.index(); }
  void uncheckedSetDevice(Device device) const noexcept override { current_card = device.index(); }
  Stream getStream(Device device) const noexcept override { return Stream(Stream::DEFAULT, device); }
  Stream getDefaultStream(Device device) const override { return getStream(device); }
  Stream exchangeStream(Stream stream) const noexcept override { return stream; }
  DeviceIndex deviceCount() const noexcept override { return sim::card_count(); }
  void record(void **, const Stream &, DeviceIndex, EventFlag) const override {}
  void block(void *, const Stream &) const override {}
};
C10_REGISTER_GUARD_IMPL(CUDA, Guard);

// It only reports. Memory comes from the CPU's allocator, and is counted when it is labelled.
struct Statistics final : DeviceAllocator {
  Statistics() { SetAllocator(kCUDA, this); }
  DataPtr allocate(size_t) override { TORCH_CHECK(false, "simulator: CUDA memory was allocated outside an operation"); }
  void copy_data(void *, const void *, size_t) const override {}
  bool initialized() override { return true; }
  void emptyCache(MempoolId_t) override {}
  void recordStream(const DataPtr &, Stream) override {}
  void resetAccumulatedStats(DeviceIndex) override {}
  void resetPeakStats(DeviceIndex) override {}
  CachingDeviceAllocator::DeviceStats getDeviceStats(DeviceIndex card) override {
    CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[0].peak = peak_bytes[card];
    return stats;
  }
} statistics;

struct Allocation {
  DataPtr memory;
  int64_t bytes;
  int card;
};

void release(void *context) {
  auto *allocation = static_cast<Allocation *>(context);
  held_bytes[allocation->card] -= allocation->bytes;
  delete allocation;
}

// Says that the tensor is on this device. Its memory counts against a card from the first time that it is on one.
void label(const Tensor &tensor, Device device) {
  Storage storage = tensor.storage();
  DataPtr &memory = storage.unsafeGetStorageImpl()->_mutable_data_ptr_no_checks();
  if (device.is_cuda() && memory.get_deleter() != release) {
    void *start = memory.get();
    held_bytes[device.index()] += storage.nbytes();
    memory =
        DataPtr(start, new Allocation{std::move(memory), int64_t(storage.nbytes()), device.index()}, release, device);
  }
  memory.unsafe_set_device(device);
  tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
  tensor.unsafeGetTensorImpl()->_change_backend_component_keys(device);
}

std::vector<Tensor> tensors_among(ArrayRef<IValue> values) {
  std::vector<Tensor> tensors;
  for (const IValue &value : values) {
    if (value.isTensor() && value.toTensor().defined())
      tensors.push_back(value.toTensor());
    if (!value.isList())
      continue;
    for (Tensor &item : tensors_among(value.toListRef()))
      tensors.push_back(item);
  }
  return tensors;
}

// An operation's arguments are the CPU's while one of these lives.
class OnLoan {
public:
  OnLoan(std::vector<Tensor> tensors, Device card) : tensors(std::move(tensors)), card(card) {
    for (const Tensor &tensor : this->tensors)
      label(tensor, kCPU);
  }
  ~OnLoan() {
    for (const Tensor &tensor : tensors)
      label(tensor, card);
  }

private:
  std::vector<Tensor> tensors;
  Device card;
};

// Whether the host would wait for the card, because it needs a value or a shape that only the card knows.
bool synchronises(const std::string &name, bool touches_the_host, const IValue &last_argument) {
  static const std::set<std::string> waiting = {
      "aten::_local_scalar_dense", "aten::nonzero", "aten::masked_select", "aten::equal", "aten::_unique2",
      "aten::repeat_interleave"};
  bool is_blocking_copy = name == "aten::copy_" && touches_the_host && !last_argument.toBool();
  return is_blocking_copy || waiting.count(name);
}

void run_on_cpu(const OperatorHandle &operation, torch::jit::Stack *stack) {
  const std::string &name = operation.schema().name();
  const size_t first = stack->size() - operation.schema().arguments().size();
  const bool is_copy = name == "aten::copy_";

  std::set<int> cards;
  std::vector<Tensor> on_card;
  bool touches_the_host = false;
  for (const Tensor &tensor : tensors_among(ArrayRef<IValue>(*stack).slice(first))) {
    TORCH_CHECK(tensor.is_cuda() || is_copy || tensor.dim() == 0,
                "Expected all tensors to be on the same device: ", name);
    touches_the_host |= !tensor.is_cuda();
    if (tensor.is_cuda())
      cards.insert(tensor.get_device()), on_card.push_back(tensor);
  }
  for (size_t at = first; at < stack->size(); ++at) {
    IValue &argument = (*stack)[at];
    if (!argument.isDevice() || !argument.toDevice().is_cuda())
      continue;
    cards.insert(argument.toDevice().has_index() ? argument.toDevice().index() : current_card);
    argument = Device(kCPU);
  }
  TORCH_CHECK(cards.size() == 1, "Expected all tensors to be on the same device: ", name);
  const int card = *cards.begin();
  TORCH_CHECK(card < sim::card_count(), "CUDA error: invalid device ordinal");
  TORCH_CHECK(sim::open_card(card), "CUDA error: CUDA-capable device(s) is/are busy or unavailable");
  TORCH_CHECK(sim::capability(card) >= 75, "CUDA error: no kernel image is available for execution on the device");
  TORCH_CHECK(sim::capability(card) >= 80 || name.rfind("aten::_flash_attention", 0) != 0,
              "FlashAttention only supports Ampere GPUs or newer.");
  sim::trace(card, synchronises(name, touches_the_host, stack->back()) ? name + " SYNC" : name);

  {
    OnLoan loan(on_card, Device(kCUDA, card));
    at::AutoDispatchBelowADInplaceOrView below;
    operation.redispatchBoxed(DispatchKeySet(DispatchKey::CPU), stack);
  }
  if (is_copy)
    return;
  for (const Tensor &result : tensors_among(ArrayRef<IValue>(*stack).slice(first))) {
    // All bits set is NaN, so that reading what was never written shows.
    bool is_fresh = name == "aten::empty" || name == "aten::empty_strided";
    if (is_fresh && result.storage().nbytes())
      std::memset(result.storage().mutable_data(), 0xff, result.storage().nbytes());
    label(result, Device(kCUDA, card));
  }
  TORCH_CHECK(held_bytes[card] <= sim::memory_bytes(), "CUDA out of memory. ", name, " needs ", held_bytes[card].load(),
              " bytes in all");
  peak_bytes[card] = std::max(peak_bytes[card].load(), held_bytes[card].load());
}

} // namespace

TORCH_LIBRARY_IMPL(_, CUDA, library) { library.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_cpu>()); }

// These have a kernel for every back end, which would be chosen before the fallback.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  for (auto name : {"copy_", "_fused_adamw_", "_foreach_norm.Scalar"})
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<run_on_cpu>());
}
