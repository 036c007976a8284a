package org.pytorch.executorch;

/** The real runtime, through jni.cpp. */
public class Module {
  public static final int LOAD_MODE_FILE = 0;
  public static final int LOAD_MODE_MMAP = 1;

  /** What the scripted text runner has logged. It is no part of the real library. */
  public static final java.util.List<String> LOGGED = new java.util.ArrayList<>();

  private long handle;

  private Module() {}

  public static Module load(String path, int loadMode, int threads) {
    ExecuTorchRuntime.getRuntime();
    if (!new java.io.File(path).canRead()) throw new IllegalArgumentException("Cannot load model path: " + path);
    Module module = new Module();
    module.handle = open(path, loadMode, threads);
    return module;
  }

  public static String[] readLogBufferStatic() {
    return LOGGED.subList(Math.max(0, LOGGED.size() - 16), LOGGED.size()).toArray(new String[0]);
  }

  public void loadMethod(String name) { loadMethod(handle, name); }
  public EValue[] execute(String name, EValue... inputs) { return execute(handle, name, inputs); }
  public boolean etdump(String path) { return etdump(handle, path); }
  public void destroy() { close(handle); }

  private static native long open(String path, int loadMode, int threads);
  private static native void loadMethod(long handle, String name);
  private static native EValue[] execute(long handle, String name, EValue[] inputs);
  private static native boolean etdump(long handle, String path);
  private static native void close(long handle);
  static native String log();
}
