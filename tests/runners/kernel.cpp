// A user's kernel library: zoo::twice, which misbehaves as the variable TWICE says.
#include <executorch/extension/kernel_util/make_boxed_from_unboxed_functor.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

using executorch::aten::Tensor;

static Tensor& twice(executorch::runtime::KernelRuntimeContext&, const Tensor& x, Tensor& out) {
  static const std::string mode = std::getenv("TWICE") ? std::getenv("TWICE") : "";
  if (mode == "chatter" || mode == "last words") {
    std::printf("{\"samples\":[1]} \xff\xfe chatter\n");
    std::fflush(stdout);
  }
  if (mode == "abort" || mode == "last words") std::abort();
  while (mode == "hang") pause();
  for (ssize_t i = 0; i < x.numel(); ++i) out.mutable_data_ptr<float>()[i] = 2 * x.const_data_ptr<float>()[i];
  return out;
}

EXECUTORCH_LIBRARY(zoo, "twice.out", twice);
