package android.net;

import android.system.Os;
import java.io.FileDescriptor;

public final class LocalServerSocket {
  private final FileDescriptor server;

  public LocalServerSocket(String name) { server = Os.listen(name); }
  public LocalSocket accept() { return new LocalSocket(Os.accept(server)); }
}
