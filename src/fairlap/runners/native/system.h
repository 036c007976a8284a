// All that the runner needs from the operating system.
#pragma once

#include <cstdint>
#include <string>

namespace fairlap {

struct Memory {
  int64_t current;
  int64_t peak;
};

Memory process_memory();

// Kernel and backend libraries register themselves as they load.
void load_library(const std::string& path);

}  // namespace fairlap
