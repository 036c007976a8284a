#include "system.h"

#include <dlfcn.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>

#include "protocol.h"

#ifdef __APPLE__
#include <mach/mach.h>
#include <malloc/malloc.h>
#else
#include <dirent.h>
#include <malloc.h>
#include <sys/prctl.h>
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

// The footprint has no clean pages of files, and so no code.
Held settled_memory() {
  malloc_zone_pressure_relief(nullptr, 0);
  return {process_memory().current, 0};
}

CpuTimer::CpuTimer() : start_(total()) {}

void wake_on_time() {}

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

Held settled_memory() {
#ifdef __GLIBC__
  malloc_trim(0);  // It keeps freed pages for good, where a phone's allocator gives them back.
#endif
  std::ifstream mappings("/proc/self/smaps");
  if (!mappings) throw Refusal("AccessFailed", "can't read /proc/self/smaps");
  Held held{};
  std::map<uint64_t, int64_t> clean;  // By the file's inode.
  std::set<uint64_t> programs;
  uint64_t file = 0;
  for (std::string line; std::getline(mappings, line);) {
    char access[5];
    int64_t size;
    if (std::sscanf(line.c_str(), "%*x-%*x %4s %*x %*s %" SCNu64, access, &file) == 2) {
      if (file && access[2] == 'x') programs.insert(file);
    } else if (std::sscanf(line.c_str(), "Rss: %" SCNd64, &size) == 1) {
      clean[file] += size * 1024;
    } else if (std::sscanf(line.c_str(), "Anonymous: %" SCNd64, &size) == 1) {
      clean[file] -= size * 1024;
      held.own += size * 1024;
    } else if (std::sscanf(line.c_str(), "Swap: %" SCNd64, &size) == 1) {
      held.own += size * 1024;
    }
  }
  for (const auto program : programs) held.code += clean[program];
  return held;
}

CpuTimer::CpuTimer() {
  DIR* tasks = opendir("/proc/self/task");
  if (!tasks) throw Refusal("AccessFailed", "can't read /proc/self/task");
  while (const dirent* task = readdir(tasks)) {
    // This is how the kernel numbers the CPU clock of a thread.
    if (const int thread = std::atoi(task->d_name)) threads_.push_back(~thread * 8 + 6);
  }
  closedir(tasks);
  start_ = total();
}

void wake_on_time() { prctl(PR_SET_TIMERSLACK, 1UL); }

#endif

// Linux adds another running thread's time to the process's only at a tick, or when that thread's own clock is read.
int64_t CpuTimer::total() const {
  timespec time{};
  for (const clockid_t thread : threads_) clock_gettime(thread, &time);
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

void load_library(const std::string& path) {
  if (!dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL)) throw Refusal("BadLibrary", dlerror());
}

}  // namespace fairlap
