#include "system.h"

#include <dlfcn.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "protocol.h"

#ifdef __APPLE__
#include <mach/mach.h>
#endif

namespace fairlap {

#ifdef __APPLE__

// The physical footprint is the figure that Xcode shows and that iOS ends an app for.
Memory process_memory() {
  task_vm_info_data_t info{};
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  if (task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count) != KERN_SUCCESS) {
    throw Refusal("AccessFailed", "can't read this process's memory use");
  }
  return {static_cast<int64_t>(info.phys_footprint), info.ledger_phys_footprint_peak};
}

#else

// Not getrusage: its peak survives exec, so it would report the parent's size.
Memory process_memory() {
  std::FILE* status = std::fopen("/proc/self/status", "r");
  if (!status) throw Refusal("AccessFailed", "can't read /proc/self/status");
  int64_t resident = 0, swapped = 0, peak = 0;
  for (char line[256]; std::fgets(line, sizeof line, status);) {
    std::sscanf(line, "VmRSS: %" SCNd64, &resident);
    std::sscanf(line, "VmSwap: %" SCNd64, &swapped);
    std::sscanf(line, "VmHWM: %" SCNd64, &peak);
  }
  std::fclose(status);
  return {(resident + swapped) * 1024, std::max(peak, resident + swapped) * 1024};
}

#endif

void load_library(const std::string& path) {
  if (!dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL)) throw Refusal("BadLibrary", dlerror());
}

}  // namespace fairlap
