package dev.fairlap;

import java.io.FileDescriptor;

/** System calls of android.system.Os. They go by reflection, so that building the runner needs no android.jar. */
final class Posix {
  static final int STDOUT = 1;
  static final int STDERR = 2;
  private static final int PR_SET_PDEATHSIG = 1;
  private static final long SIGKILL = 9;

  private Posix() {}

  static void dieWithParent() throws ReflectiveOperationException {
    os().getMethod("prctl", int.class, long.class, long.class, long.class, long.class)
        .invoke(null, PR_SET_PDEATHSIG, SIGKILL, 0L, 0L, 0L);
  }

  static FileDescriptor dup(FileDescriptor old) throws ReflectiveOperationException {
    return (FileDescriptor) os().getMethod("dup", FileDescriptor.class).invoke(null, old);
  }

  static void dup2(FileDescriptor old, int number) throws ReflectiveOperationException {
    os().getMethod("dup2", FileDescriptor.class, int.class).invoke(null, old, number);
  }

  static void setenv(String name, String value) throws ReflectiveOperationException {
    os().getMethod("setenv", String.class, String.class, boolean.class).invoke(null, name, value, true);
  }

  private static Class<?> os() throws ClassNotFoundException {
    return Class.forName("android.system.Os");
  }
}
