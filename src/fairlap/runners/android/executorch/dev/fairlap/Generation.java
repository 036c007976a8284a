package dev.fairlap;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.pytorch.executorch.ExecutorchRuntimeException;
import org.pytorch.executorch.Module;
import org.pytorch.executorch.extension.llm.LlmCallback;
import org.pytorch.executorch.extension.llm.LlmModule;
import org.pytorch.executorch.extension.llm.LlmModuleConfig;

/** A language model on ExecuTorch's text runner. Every figure of a generation is that runner's own. */
final class Generation implements TextModel {
  private static final int WHOLE_CONTEXT = -1;
  private static final Pattern POOL_SIZE = Pattern.compile("threadpool to (\\d+) threads");

  private final Answer loaded;
  private final Answer construction;
  private final LlmModule module;
  private final long longestPrompt;
  private final Map<String, Long> lengths = new HashMap<>();
  private Boolean limitHoldsPrompt;

  /** `threads` is the count that the runner must turn out to have chosen, or 0 for any. */
  Generation(Command command, int threads) throws Refusal {
    longestPrompt = command.number("longest_prompt", Integer.MAX_VALUE);
    long start = System.nanoTime();
    module = open(command);
    construction = new Answer().with("time", System.nanoTime() - start);

    int chosen = loggedThreads();
    if (threads != 0 && threads != chosen) {
      module.close();
      throw new Refusal("FixedThreads", chosen == 0 ? "" : String.valueOf(chosen));
    }
    start = System.nanoTime();
    module.load();
    loaded = new Answer().with("time", System.nanoTime() - start);
    if (chosen != 0) loaded.with("threads", chosen);
  }

  /** Returns the size of the thread pool, or 0 if it has left the log, which keeps only the last 16 lines. */
  private static int loggedThreads() {
    String[] lines = Module.readLogBufferStatic();
    int threads = 0;
    for (Matcher line = POOL_SIZE.matcher(lines == null ? "" : String.join("\n", lines)); line.find(); ) {
      threads = Integer.parseInt(line.group(1));
    }
    return threads;
  }

  @Override
  public Answer loaded() {
    return loaded;
  }

  @Override
  public Answer construction() {
    return construction;
  }

  /** One constructor takes several files of weights, and only another takes a load mode. */
  private static LlmModule open(Command command) throws Refusal {
    String model = command.text("model");
    String tokenizer = command.text("tokenizer");
    if (command.number("map", 1) != 0) {
      return new LlmModule(LlmModule.MODEL_TYPE_TEXT, model, tokenizer, 0, command.all("weights"));
    }
    return new LlmModule(LlmModuleConfig.create().modulePath(model).tokenizerPath(tokenizer).temperature(0)
        .dataPath(command.has("weights") ? command.text("weights") : null)
        .loadMode(LlmModuleConfig.LOAD_MODE_FILE).build());
  }

  /** Returns the tokens in `text`. The answer is empty for a text that the model has no room for. */
  @Override
  public Answer count(Command command) throws Refusal {
    long tokens = count(command.text("text"));
    return tokens == Long.MAX_VALUE ? new Answer() : new Answer().with("tokens", tokens);
  }

  @Override
  public Answer generate(Command command) throws IOException, Refusal {
    String prompt = command.text("prompt");
    // maxNewTokens never reaches native code. seqLen does, and counts the prompt for some exports only.
    if (limitHoldsPrompt == null) limitHoldsPrompt = probe("a", fittingLength("a") + 1).generatedTokens == 0;
    long limit = command.number("tokens", 1) + (limitHoldsPrompt ? fittingLength(prompt) : 0);
    CpuTimer cpu = new CpuTimer(Runtime.getRuntime().availableProcessors());
    Listener heard = generate(prompt, limit, Float.parseFloat(command.text("temperature")), false);
    Answer answer = cpu.addTo(new Answer());

    Answer stats = new Answer();
    stats.fields.putAll(heard.stats.fields);
    stats.fields.keySet().removeIf(name -> name.endsWith("_per_sec")); // They follow from the rest.
    List<String> pieces = heard.pieces.stream()
        .map(piece -> Base64.getEncoder().encodeToString(piece.getBytes(UTF_8)))
        .collect(Collectors.toList());
    // No times: the library holds a token back until it ends a character, so a callback is not a token.
    return answer.with("stats", stats).with("times", new long[0]).with("pieces", pieces);
  }

  private long fittingLength(String text) throws Refusal {
    if (count(text) > longestPrompt) throw new Refusal("LongPrompt", "");
    return count(text);
  }

  private long count(String text) throws Refusal {
    if (!lengths.containsKey(text)) {
      try {
        lengths.put(text, probe(text, WHOLE_CONTEXT).promptTokens);
      } catch (ExecutorchRuntimeException error) {
        if (text.equals("a")) throw error;
        count("a"); // If that works, then the length was at fault.
        return Long.MAX_VALUE;
      }
    }
    return lengths.get(text);
  }

  private GenerationStats probe(String prompt, long limit) throws Refusal {
    return generate(prompt, limit, 0, true).stats;
  }

  private Listener generate(String prompt, long limit, float temperature, boolean stopAtOnce) throws Refusal {
    Listener listener = new Listener(stopAtOnce);
    module.resetContext();
    module.generate(prompt, Math.toIntExact(limit), listener, false, temperature, 0, 0);
    if (listener.json == null) throw new Refusal("RunnerFailed", "the text runner gave no statistics");
    listener.stats = GenerationStats.parse(listener.json);
    return listener;
  }

  private final class Listener implements LlmCallback {
    final List<String> pieces = new ArrayList<>();
    final boolean stopAtOnce;
    String json;
    GenerationStats stats;

    Listener(boolean stopAtOnce) {
      this.stopAtOnce = stopAtOnce;
    }

    @Override
    public void onResult(String piece) {
      pieces.add(piece);
      // The runner forgets a stop that comes with the first token, and the probe of seqLen must see a second.
      if (stopAtOnce && pieces.size() > 1) module.stop();
    }

    @Override
    public void onStats(String statistics) {
      json = statistics;
    }
  }

  @Override
  public void close() {
    module.close();
  }
}
