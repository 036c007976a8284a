package org.tensorflow.lite.gpu;

/** A double of litert-gpu, whose own library needs a phone's drivers. gpu.cpp has its delegate. */
public class GpuDelegate implements org.tensorflow.lite.Delegate {
  static {
    System.loadLibrary("gpu");
  }

  public GpuDelegate() {}

  @Override
  public native long getNativeHandle();

  @Override
  public void close() {}
}
