// Gives each launch a heap of its own, so that no layout's luck repeats. docs/method.md gives the reasons.
#pragma once

#include <array>
#include <cstdlib>
#include <memory>
#include <random>

namespace fairlap {

// Allocates blocks of random sizes and frees about half. Those that stay shift all later buffers, and the gaps take
// in some of the small objects that would have lain between buffers. Python's workers do the same, in layout.py.
// Call it after `setup`, which would fill the gaps, and before the memory that isn't the model's is read.
inline void scatter_heap() {
  const char* seed = std::getenv("FAIRLAP_LAYOUT");
  if (!seed) return;
  std::mt19937 random(static_cast<std::mt19937::result_type>(std::strtoul(seed, nullptr, 10)));
  static std::array<std::unique_ptr<char[]>, 48> blocks;
  for (auto& block : blocks) {
    const size_t limit = size_t{32} << random() % 8;  // Up to a page, and mostly small, as a runtime's objects are.
    block.reset(new char[1 + random() % limit]);
  }
  for (auto& block : blocks) {
    if (random() % 2) block.reset();
  }
}

}  // namespace fairlap
