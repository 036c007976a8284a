package org.pytorch.executorch.extension.llm;

public final class LlmModuleConfig {
  public static final int LOAD_MODE_FILE = 0;

  int loadMode = 1;

  public static Builder create() { return new Builder(); }

  public static final class Builder {
    private final LlmModuleConfig config = new LlmModuleConfig();

    public Builder modulePath(String path) { return this; }
    public Builder tokenizerPath(String path) { return this; }
    public Builder temperature(float temperature) { return this; }
    public Builder dataPath(String path) { return this; }
    public Builder loadMode(int mode) { config.loadMode = mode; return this; }
    public LlmModuleConfig build() { return config; }
  }
}
