#include "runner.h"

#include <executorch/extension/module/module.h>
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/platform/runtime.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <limits>
#include <thread>

#include "cold.h"
#include "outputs.h"
#include "protocol.h"
#include "system.h"
#include "tensors.h"

// Not every ExecuTorch distribution has the ETDump library, and Apple's has it without the header.
#if defined(FAIRLAP_ETDUMP) && !defined(FAIRLAP_ETDUMP_DECLARED)
#include <executorch/devtools/etdump/etdump_flatcc.h>
static executorch::runtime::EventTracer* as_event_tracer(executorch::etdump::ETDumpGen* tracer) { return tracer; }
#endif

// The wheel exports these but leaves their header out.
namespace executorch::extension::threadpool {
class ThreadPool {
 public:
  size_t get_thread_count() const;
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

namespace fairlap {
namespace {

namespace rt = executorch::runtime;
using Clock = std::chrono::steady_clock;

int64_t nanoseconds(Clock::duration time) {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

void check(rt::Error error, const char* step) {
  if (error != rt::Error::Ok) throw Refusal(rt::to_string(error) + std::strlen("Error::"), step);
}

template <typename T>
T checked(rt::Result<T> result, const char* step) {
  check(result.error(), step);
  return std::move(*result);
}

// Module::execute looks the method up and copies its outputs on every call, which would be on the clock.
class OpenModule : public executorch::extension::Module {
 public:
  using Module::Module;
  rt::Method* loaded(const std::string& name) { return methods_.at(name).method.get(); }
};

// Planned memory that the method carries from one inference to the next.
struct State {
  uint8_t* start;
  size_t size;
  std::vector<uint8_t> initial;  // Empty for zeros, so that a large cache isn't held twice.
};

OpenModule::LoadMode load_mode(const Command& command) {
  return command.number("map") ? OpenModule::LoadMode::Mmap : OpenModule::LoadMode::File;
}

// The Android and Apple builds pack a weight once however often it is used. The wheel does so only when asked.
void use_weight_cache() {
  constexpr char kBackend[] = "XnnpackBackend";
  if (!rt::get_backend_class(kBackend)) return;
  rt::BackendOption option{"weight_cache_enabled", true};
  check(rt::set_option(kBackend, {&option, 1}), "turning on the weight cache");
}

std::string clock_overhead() {
  std::vector<int64_t> samples(1001);
  for (auto& sample : samples) {
    const auto start = Clock::now();
    sample = nanoseconds(Clock::now() - start);
  }
  std::sort(samples.begin(), samples.end());
  return json_object({{"time", json(samples[samples.size() / 2])}});
}

}  // namespace

class Engine {
 public:
  ColdStart cold;

  std::string setup(const Command& command) {
    // A delegate keeps a pointer to the pool, so replacing the pool after loading crashes or hangs.
    if (module_) throw Refusal("InvalidState", "setup comes before load");
    const auto start = Clock::now();
    auto* pool = executorch::extension::threadpool::get_threadpool();
    if (!pool) throw Refusal("Internal", "the runtime has no thread pool on this processor");
    const auto own_choice = static_cast<int64_t>(pool->get_thread_count());
    const int64_t threads = command.number("threads", std::min(own_choice, command.number("cpus", own_choice)));
    if (threads < 1 || threads > 1024) throw Refusal("InvalidArgument", "threads must be from 1 to 1024");
    pool->_unsafe_reset_threadpool(static_cast<uint32_t>(threads));
    for (const auto& path : command.all("library")) load_library(path);
    use_weight_cache();
    cold.add_start(nanoseconds(Clock::now() - start));
    before_ = settled_memory();  // For the iOS app's text runner, which has a `load` of its own.
    return json_object({{"threads", json(pool->get_thread_count())}});
  }

  std::string load(const Command& command) {
    if (module_) throw Refusal("InvalidState", "a launch loads one model");
    const std::string name = command.text("method");
    const auto state = command.all("state");
    before_ = settled_memory();
    const auto start = Clock::now();
    module_ = std::make_unique<OpenModule>(
        command.text("model"), command.all("weights"), load_mode(command), make_tracer(command));
    using Verification = rt::Program::Verification;
    check(module_->load(command.number("verify") ? Verification::InternalConsistency : Verification::Minimal),
          "reading the program");
    const auto meta = checked(module_->method_meta(name), "finding the method");
    for (size_t i = 0; i < meta.num_backends(); ++i) {
      const char* backend = checked(meta.get_backend_name(i), "listing the backends");
      if (!rt::get_backend_class(backend)) throw Refusal("BackendMissing", backend);
    }
    if (!state.empty()) plan_memory(meta);
    check(module_->load_method(name, planned_.get()), "loading the method");
    const int64_t time = nanoseconds(Clock::now() - start);
    cold.add_load(time);

    method_ = module_->loaded(name);
    for (const auto& region : state) remember_state(split_numbers(region));
    // Scalars can only have the values they were exported with, which the method holds already.
    values_.resize(method_->inputs_size());
    tensors_.resize(method_->inputs_size());
    for (size_t i = 0; i < values_.size(); ++i) {
      if (checked(meta.input_tag(i), "reading an input's type") != rt::Tag::Tensor) values_[i] = exported_input(i);
    }
    supply_unplanned_outputs(meta);
    return json_object({{"time", json(time)}});
  }

  std::string input(const Command& command) {
    const auto index = static_cast<size_t>(command.number("index"));
    const auto declared = checked(method().method_meta().input_tensor_meta(index), "finding the input");
    auto input = std::make_unique<InputTensor>(declared, command);
    check(method().set_input(*input->tensor, index), "setting an input");
    values_[index] = *input->tensor;
    tensors_[index] = std::move(input);
    return "{}";
  }

  // Stops at `count` inferences or after `duration`, whichever comes first. With a `period`, each waits its turn.
  std::string run(const Command& command) {
    const int64_t never = std::numeric_limits<int64_t>::max();
    const int64_t duration = command.number("duration", never);
    const int64_t count = command.number("count", duration == never ? 1 : never);
    const std::chrono::nanoseconds period(command.number("period"));
    if (period.count() < 0) throw Refusal("InvalidArgument", "a period can't be negative");
    const bool paced = period.count() > 0;
    if (paced) wake_on_time();
    rt::Method& loaded = method();
    std::vector<int64_t> samples, waits;
    restore();
    const CpuTimer cpu;
    const auto began = Clock::now();
    auto due = began;
    for (int64_t taken = 0;;) {
      set_inputs();
      const auto start = Clock::now();
      const rt::Error error = loaded.execute();
      const auto end = Clock::now();
      check(error, "running the method");
      samples.push_back(nanoseconds(end - start));
      if (paced) waits.push_back(nanoseconds(start - due));
      has_run_ = true;
      due += period;
      const bool last = ++taken >= count || nanoseconds(std::max(end, due) - began) >= duration;
      if (!last) restore();
      if (paced) std::this_thread::sleep_until(due);
      if (last) break;
    }
    const int64_t used = cpu.used();
    cold.add_inference(samples.front());
    std::vector<std::pair<std::string, std::string>> answer = {{"samples", json_each(samples)}, {"cpu", json(used)}};
    if (paced) answer.emplace_back("waits", json_each(waits));
    return json_object(answer);
  }

  std::string outputs(const Command& command) {
    if (!has_run_) throw Refusal("InvalidState", "outputs come after run");
    OutputFiles files(method(), command.text("prefix"));
    files.append();
    return files.finish();
  }

  // Runs each sample of a file once, and writes all their outputs.
  std::string each(const Command& command) {
    rt::Method& loaded = method();
    const int64_t count = command.number("count");
    if (count < 1) throw Refusal("InvalidArgument", "each needs at least one sample");
    const std::string path = command.text("file");
    const File samples = open_file(path, "rb");
    const Refusal wrong_size("InvalidArgument", path + " doesn't hold exactly " + std::to_string(count) + " samples");
    std::optional<OutputFiles> files;
    for (int64_t i = 0; i < count; ++i) {
      restore_state();
      for (const auto& input : tensors_) {
        if (input && !input->take(samples.get())) throw wrong_size;
      }
      set_inputs();
      check(loaded.execute(), "running the method");
      if (!files) files.emplace(loaded, command.text("prefix"));
      files->append();
    }
    if (std::fgetc(samples.get()) != EOF) throw wrong_size;
    return files->finish();
  }

  std::string steady() const {
    const Held now = settled_memory();
    return json_object({{"private", json(now.own - before_.own)}, {"code", json(now.code - before_.code)}});
  }

#ifdef FAIRLAP_ETDUMP
  // Like run, and writes an ETDump of just these inferences.
  std::string trace(const Command& command) {
    if (!tracer_) throw Refusal("InvalidState", "trace needs load with trace=1");
    take_dump();
    const std::string answer = run(command);
    const auto [data, size] = take_dump();
    write_file(command.text("file"), data.get(), size);
    return answer;
  }

 private:
  std::pair<std::unique_ptr<void, void (*)(void*)>, size_t> take_dump() {
    const auto dump = tracer_->get_etdump_data();
    tracer_->reset();
    return {std::unique_ptr<void, void (*)(void*)>(dump.buf, std::free), dump.size};
  }

  std::unique_ptr<rt::EventTracer> make_tracer(const Command& command) {
    if (!command.number("trace")) return nullptr;
    tracer_ = new executorch::etdump::ETDumpGen;
    return std::unique_ptr<rt::EventTracer>(as_event_tracer(tracer_));
  }

  executorch::etdump::ETDumpGen* tracer_ = nullptr;
#else
  std::string trace(const Command&) { throw Refusal("NotSupported", "this runtime has no tracer"); }

 private:
  std::unique_ptr<rt::EventTracer> make_tracer(const Command&) { return nullptr; }
#endif

  rt::Method& method() {
    if (!method_) throw Refusal("InvalidState", "no model is loaded");
    return *method_;
  }

  rt::EValue exported_input(size_t index) {
// Its successor, get_inputs, marks every input as set, and so hides a missing one.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    return method_->get_input(index);
#pragma GCC diagnostic pop
  }

  // Module keeps its own arenas private, and putting state back needs their addresses.
  void plan_memory(const rt::MethodMeta& meta) {
    for (size_t i = 0; i < meta.num_memory_planned_buffers(); ++i) {
      arenas_.emplace_back(checked(meta.memory_planned_buffer_size(i), "reading the memory plan"));
      spans_.emplace_back(arenas_.back().data(), arenas_.back().size());
    }
    planned_ = std::make_unique<rt::HierarchicalAllocator>(rt::Span<rt::Span<uint8_t>>(spans_.data(), spans_.size()));
  }

  void remember_state(const std::vector<int64_t>& region) {
    auto& arena = arenas_.at(region.at(0));
    const size_t offset = region.at(1), size = region.at(2);
    if (offset > arena.size() || size > arena.size() - offset) throw Refusal("BadCommand", "state outside the plan");
    uint8_t* start = arena.data() + offset;
    const bool zeros = std::all_of(start, start + size, [](uint8_t byte) { return byte == 0; });
    state_.push_back({start, size, std::vector<uint8_t>(start, zeros ? start : start + size)});
  }

  // The runtime would write such an output through a null pointer.
  void supply_unplanned_outputs(const rt::MethodMeta& meta) {
    for (size_t i = 0; i < meta.num_outputs(); ++i) {
      if (checked(meta.output_tag(i), "reading an output's type") != rt::Tag::Tensor) continue;
      const auto declared = checked(meta.output_tensor_meta(i), "reading an output's shape");
      if (declared.is_memory_planned()) continue;
      outputs_.push_back(tensor_buffer(declared.nbytes()));
      check(method_->set_output_data_ptr(outputs_.back().data(), declared.nbytes(), i), "supplying an output");
    }
  }

  void restore_state() {
    for (const auto& state : state_) {
      if (state.initial.empty()) {
        std::memset(state.start, 0, state.size);
      } else {
        std::memcpy(state.start, state.initial.data(), state.size);
      }
    }
  }

  // Undoes what the last inference changed.
  void restore() {
    restore_state();
    for (const auto& input : tensors_) {
      if (input && input->rewritten) input->fill();
    }
  }

  // The memory plan reuses the inputs' bytes for other tensors, so each inference needs them set anew.
  void set_inputs() {
    for (size_t i = 0; i < values_.size(); ++i) check(method_->set_input(values_[i], i), "setting an input");
  }

  // Declared before the module, so that they outlive it.
  std::vector<std::vector<uint8_t>> arenas_, outputs_;
  std::vector<rt::Span<uint8_t>> spans_;
  std::unique_ptr<rt::HierarchicalAllocator> planned_;
  std::vector<std::unique_ptr<InputTensor>> tensors_;
  std::vector<rt::EValue> values_;
  std::vector<State> state_;

  std::unique_ptr<OpenModule> module_;
  rt::Method* method_ = nullptr;
  bool has_run_ = false;
  Held before_{};
};

Runner::Runner() : engine_(std::make_unique<Engine>()) { rt::runtime_init(); }
Runner::~Runner() = default;

std::string Runner::greeting() const {
  std::vector<std::string> abilities = {"run", "overhead", "steady", "pace", "each"};
  if (engine_->cold.timed()) abilities.push_back("cold");
#ifdef FAIRLAP_ETDUMP
  abilities.push_back("trace");
#endif
  return json_object({{"protocol", "1"}, {"runner", json("native")}, {"abilities", json_each(abilities)}});
}

std::string Runner::answer(const std::string& line) {
  try {
    const Command command(line);
    if (command.verb == "setup") return engine_->setup(command);
    if (command.verb == "load") return engine_->load(command);
    if (command.verb == "input") return engine_->input(command);
    if (command.verb == "run") return engine_->run(command);
    if (command.verb == "each") return engine_->each(command);
    if (command.verb == "trace") return engine_->trace(command);
    if (command.verb == "outputs") return engine_->outputs(command);
    if (command.verb == "overhead") return clock_overhead();
    if (command.verb == "steady") return engine_->steady();
    if (command.verb == "evict") return engine_->cold.evict(command);
    if (command.verb == "cold") return engine_->cold.answer();
    if (command.verb == "memory") {
      const Memory memory = process_memory();
      return json_object({{"current", json(memory.current)}, {"peak", json(memory.peak)}});
    }
    if (command.verb != "quit") throw Refusal("BadCommand", "unknown command " + command.verb);
    done_ = true;
    return json_object({{"done", "true"}});
  } catch (const Refusal& refusal) {
    return json_object({{"error", json(refusal.code)}, {"message", json(refusal.what())}});
  } catch (const std::bad_alloc&) {
    return json_object({{"error", json("MemoryAllocationFailed")}, {"message", json("allocating memory")}});
  } catch (const std::exception& error) {
    return json_object({{"error", json("Internal")}, {"message", json(error.what())}});
  }
}

}  // namespace fairlap
