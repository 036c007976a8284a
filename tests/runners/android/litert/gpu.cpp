// A delegate that takes only ABS, so that the real library decides what an accelerator gets, and logs it.
#include <jni.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "tensorflow/lite/builtin_ops.h"
#include "tensorflow/lite/core/c/common.h"

static TfLiteStatus invoke(TfLiteContext* context, TfLiteNode* node) {
  const TfLiteTensor& input = context->tensors[node->inputs->data[0]];
  float* output = context->tensors[node->outputs->data[0]].data.f;
  std::transform(input.data.f, input.data.f + input.bytes / 4, output, [](float x) { return std::abs(x); });
  return kTfLiteOk;
}

static TfLiteStatus take_nodes(TfLiteContext* context, TfLiteDelegate* delegate) {
  TfLiteIntArray* plan;
  context->GetExecutionPlan(context, &plan);
  std::vector<int> taken{0};  // As a TfLiteIntArray lies: its size, and then its numbers.
  for (int i = 0; i < plan->size; ++i) {
    TfLiteNode* node;
    TfLiteRegistration* kernel;
    context->GetNodeAndRegistration(context, plan->data[i], &node, &kernel);
    if (kernel->builtin_code == kTfLiteBuiltinAbs) taken.push_back(plan->data[i]);
  }
  taken[0] = taken.size() - 1;
  TfLiteRegistration kernel{};
  kernel.invoke = invoke;
  kernel.custom_name = "TfLiteGpuDelegateV2";
  return context->ReplaceNodeSubsetsWithDelegateKernels(
      context, kernel, reinterpret_cast<TfLiteIntArray*>(taken.data()), delegate);
}

extern "C" JNIEXPORT jlong Java_org_tensorflow_lite_gpu_GpuDelegate_getNativeHandle(JNIEnv*, jobject) {
  static TfLiteDelegate delegate{};
  delegate.Prepare = take_nodes;
  return jlong(&delegate);
}
