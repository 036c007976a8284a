// Preloaded into the bare loop, this turns XNNPACK's own clock readings into no-ops, to show what they cost.
#include <dlfcn.h>

#include <cstring>
#include <ctime>

extern "C" int clock_gettime(clockid_t clock, timespec* time) {
  static const auto real = reinterpret_cast<int (*)(clockid_t, timespec*)>(dlsym(RTLD_NEXT, "clock_gettime"));
  static struct {
    void* address;
    bool xnnpack;
  } callers[16];
  void* const address = __builtin_return_address(0);
  auto* caller = callers;
  while (caller->address && caller->address != address) ++caller;
  if (Dl_info found; !caller->address && dladdr(address, &found)) {
    *caller = {address, std::strstr(found.dli_fname, "xnnpack") != nullptr};
  }
  if (!caller->xnnpack) return real(clock, time);
  *time = {1, 1};
  return 0;
}
