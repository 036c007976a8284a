// The bytes that the runner owns on a method's behalf, and their way to and from files.
#pragma once

#include <executorch/extension/tensor/tensor_ptr.h>
#include <executorch/runtime/executor/method_meta.h>

#include <cstdio>
#include <memory>

#include "protocol.h"

namespace fairlap {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

inline File open_file(const std::string& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode), std::fclose);
  if (!file) throw Refusal("AccessFailed", "can't open " + path);
  return file;
}

inline void read_file(const std::string& path, void* data, size_t size) {
  const File file = open_file(path, "rb");
  if (std::fread(data, 1, size, file.get()) != size || std::fgetc(file.get()) != EOF) {
    throw Refusal("InvalidArgument", path + " doesn't hold exactly " + std::to_string(size) + " bytes");
  }
}

class Writer {
 public:
  explicit Writer(const std::string& path) : path_(path), file_(open_file(path, "wb")) {}

  void append(const void* data, size_t size) { check(!size || std::fwrite(data, 1, size, file_.get()) == size); }
  void flush() { check(std::fflush(file_.get()) == 0); }

 private:
  void check(bool written) const {
    if (!written) throw Refusal("AccessFailed", "can't write " + path_);
  }

  std::string path_;
  File file_;
};

inline void write_file(const std::string& path, const void* data, size_t size) {
  Writer file(path);
  file.append(data, size);
  file.flush();
}

// XNNPACK's kernels read a little past the end of a tensor.
inline std::vector<uint8_t> tensor_buffer(size_t size) { return std::vector<uint8_t>(size + 128); }

// An input tensor over bytes of its own. An unplanned input is read in place, so this outlives every inference.
struct InputTensor {
  InputTensor(const executorch::runtime::TensorInfo& declared, const Command& command)
      : path(command.text("file")), rewritten(command.number("rewritten")) {
    const auto shape = split_numbers(command.text("shape"));
    const auto bounds = declared.sizes();
    if (shape.size() != bounds.size()) throw Refusal("InvalidArgument", "an input has the wrong rank");
    size_t size = executorch::runtime::elementSize(declared.scalar_type());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      // The runtime checks only the element count.
      if (shape[axis] < 0 || shape[axis] > bounds[axis]) throw Refusal("InvalidArgument", "an input is too large");
      size *= shape[axis];
    }
    bytes = tensor_buffer(size);
    const auto order = declared.dim_order();
    tensor = executorch::extension::make_tensor_ptr(
        {shape.begin(), shape.end()}, bytes.data(), {order.begin(), order.end()}, {}, declared.scalar_type());
    fill();
  }

  void fill() { read_file(path, bytes.data(), tensor->nbytes()); }

  // Takes the next bytes of a file, and returns whether there were enough.
  bool take(std::FILE* file) { return std::fread(bytes.data(), 1, tensor->nbytes(), file) == tensor->nbytes(); }

  std::string path;
  bool rewritten;  // The method writes into these very bytes.
  std::vector<uint8_t> bytes;
  executorch::extension::TensorPtr tensor;
};

}  // namespace fairlap
