// Part of libtorch_cuda.so: what LibTorch asks of its CUDA half. It answers as PyTorch's CUDA 13 wheel does.

#include "cards.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace at {

struct CUDAHooks : CUDAHooksInterface {
  CUDAHooks(CUDAHooksArgs) {}
  void init() const override {}
  bool isBuilt() const override { return true; }
  long versionCUDART() const override { return 13000; }
  int getNumGPUs() const override { return sim::driver_series() >= 580 ? sim::card_count() : 0; }
  DeviceIndex deviceCount() const override { return getNumGPUs(); }
  bool hasCUDA() const override { return getNumGPUs() > 0; }
  bool isAvailable() const override { return hasCUDA(); }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  DeviceIndex current_device() const override { return c10::impl::getDeviceGuardImpl(kCUDA)->getDevice().index(); }
  DeviceIndex getCurrentDevice() const override { return current_device(); }
  Allocator *getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
  const Generator &getDefaultGenerator(DeviceIndex) const override { return detail::getDefaultCPUGenerator(); }

  std::string showConfig() const override {
    std::string flags = "  - NVCC architecture flags: ";
    for (std::string target : {"75", "80", "86", "90", "100", "120"})
      flags += "-gencode;arch=compute_" + target + ",code=sm_" + target + ";";
    return flags;
  }
};
REGISTER_CUDA_HOOKS(CUDAHooks);

// burn names these so that the linker keeps this library. It never calls them.
namespace cuda {
void getCurrentCUDABlasHandle() {}
void warp_size() {}
} // namespace cuda

} // namespace at
