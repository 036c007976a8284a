#include <executorch/extension/module/module.h>

#include <cstring>
#include <random>

#include "../../../../native/tensors.h"
#include "session.h"

namespace fairlap {
namespace {

namespace rt = executorch::runtime;
using executorch::aten::ScalarType;

template <typename T>
void fill_normal(std::vector<uint8_t>& bytes) {
  std::mt19937 random;
  std::normal_distribution<float> normal;
  for (size_t at = 0; at < bytes.size(); at += sizeof(T)) {
    const T value(normal(random));
    std::memcpy(&bytes[at], &value, sizeof value);
  }
}

// One integer is likely a position, and gets 0. Many are likely ids or a mask, and get 1.
std::vector<uint8_t> example(const rt::TensorInfo& input) {
  std::vector<uint8_t> bytes(input.nbytes());
  const size_t width = rt::elementSize(input.scalar_type());
  switch (input.scalar_type()) {
    case ScalarType::Float: fill_normal<float>(bytes); break;
    case ScalarType::Double: fill_normal<double>(bytes); break;
    case ScalarType::Half: fill_normal<executorch::aten::Half>(bytes); break;
    case ScalarType::BFloat16: fill_normal<executorch::aten::BFloat16>(bytes); break;
    default:
      for (size_t at = 0; at < bytes.size(); at += width) bytes[at] = bytes.size() > width;
  }
  return bytes;
}

}  // namespace

std::string write_examples(const Command& command) {
  executorch::extension::Module module(command.text("model"));
  if (module.load(rt::Program::Verification::InternalConsistency) != rt::Error::Ok) {
    throw Refusal("InvalidProgram", "this is not a whole ExecuTorch program");
  }
  const auto meta = module.method_meta(command.text("method"));
  if (!meta.ok()) throw Refusal("NotFound", "it has no method " + command.text("method"));
  std::vector<std::string> inputs;
  for (size_t index = 0; index < meta->num_inputs(); ++index) {
    const auto tag = meta->input_tag(index);
    if (!tag.ok() || *tag != rt::Tag::Tensor) continue;
    const auto input = meta->input_tensor_meta(index);
    if (!input.ok()) throw Refusal("InvalidProgram", "reading an input's shape");
    const auto bytes = example(*input);
    write_file(command.text("prefix") + std::to_string(index), bytes.data(), bytes.size());
    inputs.push_back(json_object({{"index", json(index)}, {"shape", json_each(input->sizes())}}));
  }
  return json_object({{"inputs", json_list(inputs)}});
}

}  // namespace fairlap
