package org.pytorch.executorch.extension.llm;

import java.util.Collections;
import java.util.List;
import org.pytorch.executorch.ExecutorchRuntimeException;
import org.pytorch.executorch.Module;

/**
 * Scripted, since the wheel has no text runner for C++. It runs no model: a token is up to 4 letters of a word,
 * prefill takes 5 ms a token and decoding 50, and the context is 128. The library's oddities are kept.
 */
public final class LlmModule {
  public static final int MODEL_TYPE_TEXT = 1;
  private static final int CONTEXT = 128;

  private final boolean slidingWindow = Boolean.getBoolean("sliding");
  private int position;
  private boolean stopped;

  public LlmModule(int type, String model, String tokenizer, float temperature, List<String> data) {
    Module.LOGGED.add("[1 operator() jni_layer_llama.cpp:9] I Resetting threadpool to 3 threads");
    Module.LOGGED.addAll(Collections.nCopies(Integer.getInteger("logged", 9), "[2 read helper.cpp:7] I Metadata"));
  }

  public LlmModule(LlmModuleConfig config) {
    System.err.println("load mode " + config.loadMode);
  }

  public void load() {}
  public void close() {}
  public void stop() { stopped = true; }
  public void resetContext() { position = 0; }

  public void generate(String prompt, int seqLen, LlmCallback callback, boolean echo, float temperature, int bos, int eos) {
    int tokens = 0;
    for (String word : prompt.split(" ")) tokens += (word.length() + 3) / 4;
    position += tokens;
    int wanted = (seqLen < 0 ? CONTEXT : Math.min(seqLen, CONTEXT)) - (slidingWindow ? 0 : position);
    if (tokens == 0 || position >= CONTEXT || wanted < 1) throw new ExecutorchRuntimeException(0x12, "Failed to generate");
    if (echo) callback.onResult(prompt);
    callback.onResult("né");
    stopped = false;
    int decoded = 0;
    while (decoded < wanted - 1 && !stopped) {
      if (++decoded % 3 != 0) callback.onResult(" w" + decoded); // Every third token is half a character.
    }
    position += decoded;
    long start = System.currentTimeMillis();
    long first = start + 5 * tokens;
    String stats = "{\"prefill_token_per_sec\":200,\"prompt_tokens\":" + tokens + ",\"generated_tokens\":" + decoded
        + ",\"model_load_start_ms\":0,\"model_load_end_ms\":0,\"inference_start_ms\":" + start
        + ",\"inference_end_ms\":" + (first + 50 * decoded) + ",\"prompt_eval_end_ms\":" + first
        + ",\"first_token_ms\":" + first + ",\"aggregate_sampling_time_ms\":" + decoded
        + ",\"SCALING_FACTOR_UNITS_PER_SECOND\":1000}";
    System.out.println("PyTorchObserver " + stats);
    callback.onStats(stats);
  }
}
