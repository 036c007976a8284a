package dev.fairlap;

import java.io.FileDescriptor;
import java.io.FileOutputStream;

/** The runner as a program for app_process: commands on stdin, answers on stdout, everything else on stderr. */
public final class Shell {
  private static final int PR_SET_PDEATHSIG = 1;
  private static final long SIGKILL = 9;

  private Shell() {}

  public static void main(String[] arguments) {
    int status = 1;
    try {
      // By reflection, so that building the runner needs no android.jar.
      Class<?> os = Class.forName("android.system.Os");
      // A paused or hung runner never sees its input end.
      os.getMethod("prctl", int.class, long.class, long.class, long.class, long.class)
          .invoke(null, PR_SET_PDEATHSIG, SIGKILL, 0L, 0L, 0L);
      // The text runner prints to stdout, so the answers move to a descriptor that it doesn't know.
      Object answers = os.getMethod("dup", FileDescriptor.class).invoke(null, FileDescriptor.out);
      os.getMethod("dup2", FileDescriptor.class, int.class).invoke(null, FileDescriptor.err, 1);
      Runner.serve(System.in, new FileOutputStream((FileDescriptor) answers), new Runner()::answer);
      status = 0;
    } catch (Throwable error) { // Android would only say "Killed".
      error.printStackTrace();
    }
    System.exit(status); // fbjni leaves a thread running.
  }
}
