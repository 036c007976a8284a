// A cold start: the clock from the start of the program, and the way to put files out of the file cache.
// Only Linux can show that they have left. Python's workers do the same, in cold.py.
#pragma once

#include <chrono>
#include <cstdlib>
#include <string>

#include "protocol.h"

#ifdef __linux__
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "tensors.h"
#endif

namespace fairlap {

class ColdStart {
 public:
  static int64_t now() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }

  ColdStart() {
    if (const char* started = std::getenv(kStarted)) start_ = now() - std::atoll(started);
    timed_ = start_ > 0;
  }

  bool timed() const { return timed_; }
  void add_start(int64_t time) { start_ += time; }
  void add_load(int64_t time) { result_ += time; }

  void add_inference(int64_t time) {
    if (!finished_) result_ += time;
    finished_ = true;
  }

#ifdef __linux__
  // The kernel tells when a process began only to 10 ms, so the program notes the time and starts again.
  static void restart_if_asked(char** arguments) {
    if (!std::getenv("FAIRLAP_COLD") || std::getenv(kStarted)) return;
    setenv(kStarted, std::to_string(now()).c_str(), 1);
    execv("/proc/self/exe", arguments);
    unsetenv(kStarted);
  }

  std::string evict(const Command& command) {
    const File file = open_file(command.text("file"), "rb");
    const int descriptor = fileno(file.get());
    fsync(descriptor);  // Pages that aren't written yet would stay.
    int64_t cached = 0;
    for (int attempt = 0; attempt < 5; ++attempt) {  // So would those that are still being read ahead.
      std::this_thread::sleep_for(std::chrono::milliseconds(10 * attempt));
      posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
      if (!(cached = cached_bytes(descriptor))) break;
    }
    read_before_ = bytes_read();
    return json_object({{"cached", json(cached)}});
  }

  std::string answer() const {
    if (!timed_ || !finished_) throw Refusal("InvalidState", "cold comes after run, in a launch with FAIRLAP_COLD");
    const std::string read = read_before_ < 0 ? "null" : json(bytes_read() - read_before_);
    return json_object({{"start", json(start_)}, {"result", json(result_)}, {"read", read}});
  }

 private:
  static int64_t cached_bytes(int descriptor) {
    struct stat status {};
    if (fstat(descriptor, &status)) throw Refusal("AccessFailed", "can't find a file's size");
    const size_t size = status.st_size, page = sysconf(_SC_PAGESIZE);
    if (!size) return 0;
    std::vector<unsigned char> pages((size + page - 1) / page);
    void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
    const bool seen = start != MAP_FAILED && mincore(start, size, pages.data()) == 0;
    if (start != MAP_FAILED) munmap(start, size);
    if (!seen) throw Refusal("AccessFailed", "can't see which of a file's pages are cached");
    const size_t count = std::count_if(pages.begin(), pages.end(), [](unsigned char flags) { return flags & 1; });
    return std::min(size, count * page);
  }

  // What the process has fetched from storage, or -1 where the kernel doesn't count it.
  static int64_t bytes_read() {
    std::ifstream counters("/proc/self/io");
    std::string name;
    for (int64_t count; counters >> name >> count;) {
      if (name == "read_bytes:") return count;
    }
    return -1;
  }

  int64_t read_before_ = -1;
#else
  static void restart_if_asked(char**) {}
  std::string evict(const Command&) const { return answer(); }
  std::string answer() const { throw Refusal("NotSupported", "a cold start needs Linux"); }

 private:
#endif

  static constexpr char kStarted[] = "FAIRLAP_STARTED";
  int64_t start_ = 0, result_ = 0;
  bool timed_, finished_ = false;
};

}  // namespace fairlap
