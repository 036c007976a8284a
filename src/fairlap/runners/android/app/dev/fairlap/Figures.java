package dev.fairlap;

import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.util.Locale;
import java.util.Map;

/** Metrics in the words, units and rounding of the host's terminal. */
final class Figures {
  private static final MathContext THREE_DIGITS = new MathContext(3, RoundingMode.HALF_EVEN);
  private static final String[][] ROWS = {
    {"latency", "Latency", "ns"},
    {"first_inference", "First inference", "ns"},
    {"time_to_first_token", "Time to first token", "ns"},
    {"prefill_rate", "Prefill rate", "1/s"},
    {"decode_rate", "Decode rate", "1/s"},
    {"prompt_tokens", "Prompt tokens", "count"},
    {"decoded_tokens", "Decoded tokens", "count"},
    {"sampling_time", "Sampling time", "ns"},
    {"model_execution_time", "Model execution time", "ns"},
    {"load_time", "Load time", "ns"},
    {"peak_memory", "Peak memory", "bytes"},
  };

  private Figures() {}

  static String table(Map<String, Double> metrics) {
    StringBuilder table = new StringBuilder();
    for (String[] row : ROWS) {
      Double value = metrics.get(row[0]);
      if (value != null) table.append(String.format(Locale.ROOT, "%-21s%s\n", row[1], quantity(value, row[2])));
    }
    return table.toString();
  }

  static String quantity(double value, String unit) {
    switch (unit) {
      case "ns": return scaled(value, "ns", "µs", "ms", "s");
      case "bytes": return scaled(value, "B", "kB", "MB", "GB");
      case "1/s": return number(value) + "/s";
      default: return fixed(value, 0);
    }
  }

  private static String scaled(double value, String... names) {
    int step = Math.min(Math.max(exponent(value) / 3, 0), names.length - 1);
    return (step == 0 ? fixed(value, 0) : number(value / Math.pow(1000, step))) + " " + names[step];
  }

  private static String number(double value) {
    return fixed(value, Math.max(0, 2 - exponent(value)));
  }

  /** Of the first digit, once rounded. */
  private static int exponent(double value) {
    BigDecimal rounded = new BigDecimal(value).round(THREE_DIGITS);
    return rounded.precision() - rounded.scale() - 1;
  }

  private static String fixed(double value, int places) {
    return String.format(Locale.US, "%,." + places + "f", new BigDecimal(value).setScale(places, RoundingMode.HALF_EVEN));
  }
}
