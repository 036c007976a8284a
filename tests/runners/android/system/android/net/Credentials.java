package android.net;

public final class Credentials {
  private final int user;

  Credentials(int user) { this.user = user; }
  public int getUid() { return user; }
}
