package android.os;

public final class Process {
  private Process() {}

  public static int myPid() { return 0; }
  public static void killProcess(int pid) { Runtime.getRuntime().halt(0); }
}
