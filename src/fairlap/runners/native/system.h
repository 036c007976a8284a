// All that the runner needs from the operating system.
#pragma once

#include <cstdint>
#include <ctime>
#include <string>
#include <vector>

namespace fairlap {

struct Memory {
  int64_t current;
  int64_t peak;
};

Memory process_memory();

struct Held {
  int64_t own;   // Private memory: what the system can't drop and read from a file again.
  int64_t code;  // The resident pages of programs and libraries, where `Memory` counts those.
};

// What the process holds once the allocator has given back what is free.
Held settled_memory();

// Counts the CPU time of all the process's threads, from when it is made.
class CpuTimer {
 public:
  CpuTimer();
  int64_t used() const { return total() - start_; }

 private:
  int64_t total() const;

  std::vector<clockid_t> threads_;
  int64_t start_;
};

// Linux would otherwise add up to 50 µs to this thread's sleeps, which a frame's arrival doesn't.
void wake_on_time();

// Kernel and backend libraries register themselves as they load.
void load_library(const std::string& path);

}  // namespace fairlap
