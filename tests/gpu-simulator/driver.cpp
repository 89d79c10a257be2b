// Stands in for libcuda.so.1: the cards, and the driver's calls that Tripos makes.

#include "cards.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <sstream>
#include <vector>

namespace {

enum Status {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  UNAVAILABLE = 46,
  INVALID_DEVICE = 101,
  INVALID_IMAGE = 200,
  NO_CONTEXT = 201,
  NOT_FOUND = 500
};
enum Attribute { MAJOR_CAPABILITY = 75, MINOR_CAPABILITY = 76 };

using Kernel = void(sim::Dim grid, sim::Dim block, void **arguments);

// The cards whose contexts this thread has pushed.
thread_local std::vector<int> contexts;

std::string setting(const char *name, const char *usual) {
  const char *value = std::getenv(name);
  return value ? value : usual;
}

// In exclusive mode, a card belongs to the first process that opens it, until that ends.
bool take_exclusively(int card) {
  std::string folder = setting("SIM_EXCLUSIVE", "");
  if (folder.empty())
    return true;
  int file = open((folder + "/card-" + std::to_string(card)).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666);
  return flock(file, LOCK_EX | LOCK_NB) == 0;
}

} // namespace

int sim::card_count() { return std::stoi(setting("SIM_GPUS", "1")); }

int sim::capability(int card) {
  std::istringstream listed(setting("SIM_ARCH", "90"));
  std::vector<int> capabilities;
  for (std::string one; std::getline(listed, one, ',');)
    capabilities.push_back(std::stoi(one));
  return capabilities[card % capabilities.size()];
}

int64_t sim::memory_bytes() { return std::stoll(setting("SIM_MIB", "81920")) << 20; }

int sim::driver_series() { return std::stoi(setting("SIM_DRIVER", "580")); }

bool sim::open_card(int card) {
  static std::mutex mutex;
  static std::set<int> opened;
  std::lock_guard lock(mutex);
  if (opened.count(card))
    return true;
  if (setting("SIM_BUSY", "0") != "0" || !take_exclusively(card))
    return false;
  opened.insert(card);
  return true;
}

void sim::trace(int card, const std::string &event) {
  static const std::string folder = setting("SIM_TRACE", "");
  if (folder.empty())
    return;
  static FILE *file = std::fopen((folder + "/" + std::to_string(getpid())).c_str(), "we");
  std::fprintf(file, "%d %s\n", card, event.c_str());
  std::fflush(file);
}

extern "C" {

int cuInit(unsigned) { return SUCCESS; }

int cuDriverGetVersion(int *version) {
  *version = sim::driver_series() >= 580 ? 13000 : 12020;
  return SUCCESS;
}

int cuDeviceGet(int *device, int index) {
  *device = index;
  return index < sim::card_count() ? SUCCESS : INVALID_DEVICE;
}

int cuDeviceGetName(char *name, int room, int device) {
  std::snprintf(name, room, "Simulated sm_%d", sim::capability(device));
  return SUCCESS;
}

int cuDeviceTotalMem_v2(size_t *bytes, int) {
  *bytes = sim::memory_bytes();
  return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  if (attribute != MAJOR_CAPABILITY && attribute != MINOR_CAPABILITY)
    return INVALID_VALUE;
  *value = attribute == MAJOR_CAPABILITY ? sim::capability(device) / 10 : sim::capability(device) % 10;
  return SUCCESS;
}

// A context is its card's number, counted from 1 so that it is never null.
int cuDevicePrimaryCtxRetain(intptr_t *context, int device) {
  *context = device + 1;
  return sim::open_card(device) ? SUCCESS : UNAVAILABLE;
}

int cuCtxPushCurrent_v2(intptr_t context) {
  contexts.push_back(context - 1);
  return SUCCESS;
}

int cuCtxPopCurrent_v2(intptr_t *context) {
  if (contexts.empty())
    return NO_CONTEXT;
  *context = contexts.back() + 1;
  contexts.pop_back();
  return SUCCESS;
}

// nvrtc.cpp's "machine code" is the path of a shared library.
int cuModuleLoadData(void **module, const char *path) {
  if (contexts.empty())
    return NO_CONTEXT;
  *module = dlopen(path, RTLD_NOW);
  return *module ? SUCCESS : INVALID_IMAGE;
}

int cuModuleGetFunction(void **kernel, void *module, const char *name) {
  *kernel = dlsym(module, (std::string("launch_") + name).c_str());
  return *kernel ? SUCCESS : NOT_FOUND;
}

int cuLaunchKernel(Kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void * /*stream*/, void **arguments,
                   void ** /*extra*/) {
  if (contexts.empty())
    return NO_CONTEXT;
  bool fits_a_card = grid_x > 0 && grid_y > 0 && grid_y <= 65535 && block_x > 0 && block_x <= 1024;
  bool is_simulated = grid_z == 1 && block_x % 32 == 0 && block_y == 1 && block_z == 1 && shared_bytes == 0;
  if (!fits_a_card || !is_simulated)
    return INVALID_VALUE;
  // A module has one set of lanes.
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  sim::trace(contexts.back(), "launch");
  kernel({grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, arguments);
  return SUCCESS;
}
}
