// A method's outputs on their way to files.
#pragma once

#include <executorch/runtime/executor/method.h>

#include <algorithm>
#include <optional>

#include "protocol.h"
#include "tensors.h"

namespace fairlap {

// The files `prefix`0, `prefix`1, ..., which take the outputs of one inference after another.
class OutputFiles {
 public:
  // The outputs that the method holds now fix the shapes.
  OutputFiles(const executorch::runtime::Method& method, const std::string& prefix) : method_(method) {
    for (size_t i = 0; i < method.outputs_size(); ++i) {
      const auto& value = method.get_output(i);
      Output& output = outputs_.emplace_back();
      if (value.isTensor()) {
        const auto& tensor = value.toTensor();
        output.shape.assign(tensor.sizes().begin(), tensor.sizes().end());
        output.answer = json_object({{"shape", json_each(output.shape)}, {"dim_order", json_each(tensor.dim_order())}});
      } else if (value.isInt() || value.isDouble() || value.isBool()) {
        const char* dtype = value.isInt() ? "int64" : value.isDouble() ? "float64" : "bool";
        output.answer = json_object({{"shape", "[]"}, {"dtype", json(dtype)}});
      } else {
        continue;
      }
      output.file.emplace(prefix + std::to_string(i));
    }
  }

  void append() {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const auto& value = method_.get_output(i);
      auto& [answer, shape, file] = outputs_[i];
      if (value.isTensor()) {
        const auto sizes = value.toTensor().sizes();
        if (!std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end())) {
          throw Refusal("ShapeChanged", "output " + std::to_string(i) + " changes its shape between samples");
        }
        file->append(value.toTensor().const_data_ptr(), value.toTensor().nbytes());
      } else if (value.isInt()) {
        append_scalar(*file, value.toInt());
      } else if (value.isDouble()) {
        append_scalar(*file, value.toDouble());
      } else if (value.isBool()) {
        append_scalar(*file, value.toBool());
      }
    }
  }

  // Returns the answer to `outputs`.
  std::string finish() {
    std::vector<std::string> answers;
    for (auto& output : outputs_) {
      if (output.file) output.file->flush();
      answers.push_back(output.answer);
    }
    return json_object({{"outputs", json_list(answers)}});
  }

 private:
  struct Output {
    std::string answer = "null";
    std::vector<int64_t> shape;
    std::optional<Writer> file;
  };

  template <typename T>
  static void append_scalar(Writer& file, T value) {
    file.append(&value, sizeof value);
  }

  const executorch::runtime::Method& method_;
  std::vector<Output> outputs_;
};

}  // namespace fairlap
