package org.pytorch.executorch;

public final class ExecuTorchRuntime {
  static {
    System.loadLibrary("executorch");
  }

  private ExecuTorchRuntime() {}

  public static ExecuTorchRuntime getRuntime() { return new ExecuTorchRuntime(); }
  public static String[] getRegisteredBackends() { return new String[] {"XnnpackBackend"}; }
}
