package android.system;

import java.io.FileDescriptor;

/** The system calls that Android has and the JVM lacks. */
public final class Os {
  static {
    System.loadLibrary("system");
  }

  private Os() {}

  public static native int prctl(int option, long second, long third, long fourth, long fifth);
  public static native FileDescriptor dup(FileDescriptor old);
  public static native FileDescriptor dup2(FileDescriptor old, int number);
  public static native void setenv(String name, String value, boolean overwrite);

  public static native FileDescriptor listen(String abstractName);
  public static native FileDescriptor accept(FileDescriptor server);
}
