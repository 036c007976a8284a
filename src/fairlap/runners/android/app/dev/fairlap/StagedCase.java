package dev.fairlap;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A case that fairlap has measured in the app: the commands that open its launch. */
final class StagedCase {
  private static final String WARM_UP = "run count=10 duration=1000000000";
  private static final String TIMED = "run count=100000 duration=3000000000";
  private static final int NEW_TOKENS = 64;

  // A process has one peak, so after the first run it could be another model's.
  static boolean processIsFresh = true;

  private final String name;
  private final Command load;
  private final List<String> opening;

  /** What one launch gave: metrics by the catalog's names, and any text that it wrote. */
  static final class Result {
    final Map<String, Double> metrics = new LinkedHashMap<>();
    final StringBuilder text = new StringBuilder();
  }

  private StagedCase(List<String> opening) throws IOException, Refusal {
    this.opening = opening;
    load = new Command(opening.stream().filter(line -> line.startsWith("load ")).findFirst().orElse("load"));
    name = load.text("name");
  }

  /** In the app's own storage, since whoever knows a staged file's path can read it. */
  static void keep(File folder, List<String> opening) throws IOException, Refusal {
    Files.createDirectories(folder.toPath());
    Files.write(new File(folder, new StagedCase(opening).name).toPath(), opening, UTF_8);
  }

  /** Those whose models are still on the phone. */
  static List<StagedCase> in(File folder) throws IOException, Refusal {
    File[] files = folder.isDirectory() ? folder.listFiles() : new File[0];
    Arrays.sort(files);
    List<StagedCase> cases = new ArrayList<>();
    for (File file : files) {
      StagedCase staged = new StagedCase(Files.readAllLines(file.toPath(), UTF_8));
      if (new File(staged.load.text("model")).exists()) cases.add(staged);
    }
    return cases;
  }

  boolean takesPrompt() {
    return load.has("tokenizer");
  }

  Result run(String prompt) throws IOException, Refusal {
    Result result = new Result();
    boolean first = processIsFresh;
    processIsFresh = false;
    try (Runner runner = new Runner()) {
      for (String line : opening) {
        Map<String, Object> answer = ask(runner, line);
        if (line.startsWith("load ")) result.metrics.put("load_time", number(answer.get("time")));
      }
      if (takesPrompt()) {
        generate(runner, prompt, result);
      } else {
        result.metrics.put("first_inference", median(ask(runner, "run count=1")));
        ask(runner, WARM_UP);
        result.metrics.put("latency", median(ask(runner, TIMED)));
      }
      if (first) result.metrics.put("peak_memory", number(ask(runner, "memory").get("peak")));
    }
    return result;
  }

  private static void generate(Runner runner, String prompt, Result result) throws IOException, Refusal {
    if (prompt.trim().isEmpty()) throw new Refusal("NoPrompt", "type a prompt first");
    String generate = "generate temperature=0 prompt=" + Command.encode(prompt) + " tokens=";
    ask(runner, generate + 8); // Warms up, as the host does.
    Map<String, Object> answer = ask(runner, generate + NEW_TOKENS);
    result.metrics.putAll(GenerationStats.parse(answer.get("stats").toString()).metrics());
    for (Object piece : (List<?>) answer.get("pieces")) {
      result.text.append(new String(Base64.getDecoder().decode((String) piece), UTF_8));
    }
  }

  private static Map<String, Object> ask(Runner runner, String line) throws Refusal {
    Map<String, Object> answer = runner.answer(line).fields;
    if (answer.containsKey("error")) throw new Refusal((String) answer.get("error"), (String) answer.get("message"));
    return answer;
  }

  private static double number(Object value) {
    return ((Number) value).doubleValue();
  }

  private static double median(Map<String, Object> answer) {
    long[] samples = (long[]) answer.get("samples");
    Arrays.sort(samples);
    return (samples[(samples.length - 1) / 2] + samples[samples.length / 2]) / 2.0;
  }

  @Override
  public String toString() {
    return name;
  }
}
