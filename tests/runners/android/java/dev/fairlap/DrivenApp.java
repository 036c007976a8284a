package dev.fairlap;

/** What the app does when the host starts it, without the screen. The test phone's `am` runs this. */
public final class DrivenApp {
  private DrivenApp() {}

  public static void main(String[] arguments) {
    new HostLaunch(arguments[0], new java.io.File("/data/app-cases")).run();
  }
}
