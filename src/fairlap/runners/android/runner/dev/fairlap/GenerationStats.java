package dev.fairlap;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What ExecuTorch's text runner reports of one generation, from {@code LlmCallback.onStats}. It is immutable and
 * needs nothing but Java, so an app can copy it.
 *
 * <p>Stamps are readings of the wall clock, in {@link #unitsPerSecond}, and 0 where the runner never took them.
 */
public final class GenerationStats {
  private static final Pattern NUMBER_FIELD =
      Pattern.compile("\"(\\w+)\"\\s*:\\s*(-?\\d+)((?:\\.\\d+)?(?:[eE][-+]?\\d+)?)\\s*[,\\}]");

  public final long promptTokens;
  /** Without the token that prefill makes. */
  public final long generatedTokens;

  public final long modelLoadStartMs;
  public final long modelLoadEndMs;
  public final long inferenceStartMs;
  public final long promptEvalEndMs;
  public final long firstTokenMs;
  public final long inferenceEndMs;
  /** Of the last forward pass. */
  public final long modelExecutionStartMs;
  public final long modelExecutionEndMs;

  public final long aggregateSamplingTimeMs;
  public final long aggregateModelExecutionTimeMs;
  public final long unitsPerSecond;

  /** As the runner rounded them. {@link #metrics} has them in full. */
  public final OptionalDouble prefillTokensPerSecond;
  public final OptionalDouble decodeTokensPerSecond;

  public final OptionalLong gpuTotalBytes;
  public final OptionalLong gpuFreeBeforeLoadBytes;
  public final OptionalLong gpuFreeAfterLoadBytes;
  public final OptionalLong gpuFreeAfterGenerateBytes;
  public final OptionalDouble gpuPeakUsageMb;

  /** Every number by the runner's own name, also those that a later version adds. */
  public final Map<String, Number> fields;

  /** @throws IllegalArgumentException where the text isn't whole statistics */
  public static GenerationStats parse(String json) {
    Map<String, Number> fields = new LinkedHashMap<>();
    for (Matcher field = NUMBER_FIELD.matcher(json); field.find(); ) {
      if (field.group(3).isEmpty()) {
        fields.put(field.group(1), Long.valueOf(field.group(2)));
      } else {
        fields.put(field.group(1), Double.valueOf(field.group(2) + field.group(3)));
      }
    }
    if (!json.trim().endsWith("}") || !fields.containsKey("prompt_tokens") || !fields.containsKey("generated_tokens")) {
      throw new IllegalArgumentException("not a text runner's statistics: " + json);
    }
    return new GenerationStats(fields);
  }

  private GenerationStats(Map<String, Number> found) {
    fields = Collections.unmodifiableMap(found);
    promptTokens = whole("prompt_tokens").orElse(0);
    generatedTokens = whole("generated_tokens").orElse(0);
    modelLoadStartMs = whole("model_load_start_ms").orElse(0);
    modelLoadEndMs = whole("model_load_end_ms").orElse(0);
    inferenceStartMs = whole("inference_start_ms").orElse(0);
    promptEvalEndMs = whole("prompt_eval_end_ms").orElse(0);
    firstTokenMs = whole("first_token_ms").orElse(0);
    inferenceEndMs = whole("inference_end_ms").orElse(0);
    modelExecutionStartMs = whole("model_execution_start_ms").orElse(0);
    modelExecutionEndMs = whole("model_execution_end_ms").orElse(0);
    aggregateSamplingTimeMs = whole("aggregate_sampling_time_ms").orElse(0);
    aggregateModelExecutionTimeMs = whole("aggregate_model_execution_time_ms").orElse(0);
    unitsPerSecond = whole("SCALING_FACTOR_UNITS_PER_SECOND").orElse(1000);
    prefillTokensPerSecond = real("prefill_token_per_sec");
    decodeTokensPerSecond = real("decode_token_per_sec");
    gpuTotalBytes = whole("gpu_total_bytes");
    gpuFreeBeforeLoadBytes = whole("gpu_free_before_load_bytes");
    gpuFreeAfterLoadBytes = whole("gpu_free_after_load_bytes");
    gpuFreeAfterGenerateBytes = whole("gpu_free_after_generate_bytes");
    gpuPeakUsageMb = real("gpu_peak_usage_mb");
    if (unitsPerSecond < 1) throw new IllegalArgumentException("a second can't have " + unitsPerSecond + " units");
  }

  /** By the names that `fairlap explain` defines, in ns and tokens a second. What can't be computed is left out. */
  public Map<String, Double> metrics() {
    double prefill = between(inferenceStartMs, promptEvalEndMs);
    double decode = between(promptEvalEndMs, inferenceEndMs);
    Map<String, Double> metrics = new LinkedHashMap<>();
    metrics.put("time_to_first_token", between(inferenceStartMs, firstTokenMs));
    metrics.put("prefill_rate", prefill > 0 ? promptTokens * 1e9 / prefill : 0);
    metrics.put("decode_rate", decode > 0 ? generatedTokens * 1e9 / decode : 0);
    metrics.put("load_time", between(modelLoadStartMs, modelLoadEndMs));
    metrics.put("sampling_time", nanoseconds(aggregateSamplingTimeMs));
    metrics.put("model_execution_time", nanoseconds(aggregateModelExecutionTimeMs));
    metrics.values().removeIf(value -> value <= 0);
    metrics.put("prompt_tokens", (double) promptTokens);
    metrics.put("decoded_tokens", (double) generatedTokens);
    return Collections.unmodifiableMap(metrics);
  }

  private double between(long start, long end) {
    return start > 0 ? nanoseconds(end - start) : 0;
  }

  private double nanoseconds(long units) {
    return units * (1e9 / unitsPerSecond);
  }

  private OptionalLong whole(String name) {
    return fields.containsKey(name) ? OptionalLong.of(fields.get(name).longValue()) : OptionalLong.empty();
  }

  private OptionalDouble real(String name) {
    return fields.containsKey(name) ? OptionalDouble.of(fields.get(name).doubleValue()) : OptionalDouble.empty();
  }
}
