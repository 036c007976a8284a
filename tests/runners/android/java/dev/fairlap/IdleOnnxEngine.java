package dev.fairlap;

import ai.onnxruntime.OrtProvider;

/** The desktop library has no accelerator. This accepts any, and leaves every node to the CPU, as an idle one does. */
final class IdleOnnxEngine extends OnnxEngine {
  @Override
  OrtProvider providerNamed(String accelerator) {
    return OrtProvider.CPU;
  }
}
