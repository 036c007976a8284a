// The peer: the least that times a model with one float input on one thread.
// Usage: bare_loop MODEL COUNT [PERIOD], with the period in ns. Prints the median ns and the peak kB.
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/backend/interface.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace executorch::extension::threadpool {
class ThreadPool {
 public:
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

using namespace executorch::extension;

int main(int argc, char** argv) {
  threadpool::get_threadpool()->_unsafe_reset_threadpool(1);
  executorch::runtime::BackendOption cache{"weight_cache_enabled", true};  // As on a phone, and in fairlap.
  if (executorch::runtime::set_option("XnnpackBackend", {&cache, 1}) != executorch::runtime::Error::Ok) return 1;
  Module module(argv[1]);
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  Method* method = module.method("forward").get();
  const auto sizes = method->method_meta().input_tensor_meta(0)->sizes();
  const auto input = randn({sizes.begin(), sizes.end()});
  std::vector<long> samples(std::atoi(argv[2]));
  const std::chrono::nanoseconds period(argc > 3 ? std::atol(argv[3]) : 0);
  for (int warm_up = 0; period.count() && warm_up < 5; ++warm_up) {
    if (method->set_input(*input, 0) != executorch::runtime::Error::Ok) return 1;
    if (method->execute() != executorch::runtime::Error::Ok) return 1;
  }
  auto due = std::chrono::steady_clock::now();
  for (auto& sample : samples) {
    if (period.count()) std::this_thread::sleep_until(due += period);
    if (method->set_input(*input, 0) != executorch::runtime::Error::Ok) return 1;
    const auto start = std::chrono::steady_clock::now();
    if (method->execute() != executorch::runtime::Error::Ok) return 1;
    sample = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(samples.begin(), samples.end());
  long peak = 0;
  std::FILE* status = std::fopen("/proc/self/status", "r");
  for (char line[256]; status && std::fgets(line, sizeof line, status);) std::sscanf(line, "VmHWM: %ld", &peak);
  std::printf("%ld %ld\n", samples[samples.size() / 2], peak);
}
