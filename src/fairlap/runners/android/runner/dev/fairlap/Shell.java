package dev.fairlap;

import java.io.FileDescriptor;
import java.io.FileOutputStream;

/** The runner as a program for app_process: commands on stdin, answers on stdout, everything else on stderr. */
public final class Shell {
  private Shell() {}

  public static void main(String[] arguments) {
    int status = 1;
    try {
      Posix.dieWithParent(); // A paused or hung runner never sees its input end.
      // The text runner prints to stdout, so the answers move to a descriptor that it doesn't know.
      FileDescriptor answers = Posix.dup(FileDescriptor.out);
      Posix.dup2(FileDescriptor.err, Posix.STDOUT);
      Runner.serve(System.in, new FileOutputStream(answers), new Runner()::answer);
      status = 0;
    } catch (Throwable error) { // Android would only say "Killed".
      error.printStackTrace();
    }
    System.exit(status); // fbjni leaves a thread running.
  }
}
