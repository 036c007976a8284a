package android.net;

import java.io.Closeable;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

public final class LocalSocket implements Closeable {
  private static int strangers = Integer.getInteger("strangers", 0);
  private final FileDescriptor socket;

  LocalSocket(FileDescriptor socket) { this.socket = socket; }

  public InputStream getInputStream() { return new FileInputStream(socket); }
  public OutputStream getOutputStream() { return new FileOutputStream(socket); }

  /** The tests have one user. It passes for adb's, unless -Dstrangers says that the next peers are other apps. */
  public Credentials getPeerCredentials() { return new Credentials(strangers-- > 0 ? 10123 : 2000); }

  @Override
  public void close() throws IOException { getInputStream().close(); }
}
