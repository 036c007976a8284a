// The product executorch_dump holds ExecuTorch's tracer, but publishes only an Objective-C wrapper, which the native
// runner can't give to its Module. So this declares the little of the C++ class that the runner calls.
#pragma once

#include <executorch/runtime/core/event_tracer.h>
#include <executorch/runtime/core/span.h>

#include <cstddef>
#include <cstdint>

#ifndef FAIRLAP_ETDUMP
#define FAIRLAP_ETDUMP
#endif
#define FAIRLAP_ETDUMP_DECLARED

namespace executorch::etdump {

struct ETDumpResult {
  void* buf;
  size_t size;
};

class ETDumpGen {
 public:
  explicit ETDumpGen(runtime::Span<uint8_t> buffer = {});
  ETDumpResult get_etdump_data();
  void reset();

 private:
  [[maybe_unused]] alignas(std::max_align_t) std::byte members_[4096];  // The real class takes under a tenth of it.
};

}  // namespace executorch::etdump

// EventTracer is the real class's only base, so it lies at the start, and its destructor is virtual.
inline executorch::runtime::EventTracer* as_event_tracer(executorch::etdump::ETDumpGen* tracer) {
  return reinterpret_cast<executorch::runtime::EventTracer*>(tracer);
}
