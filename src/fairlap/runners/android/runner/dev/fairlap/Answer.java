package dev.fairlap;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/** A JSON object. The host gets it as a line, and the app's screen reads the very same fields. */
final class Answer {
  final Map<String, Object> fields = new LinkedHashMap<>();

  Answer with(String key, Object value) {
    fields.put(key, value);
    return this;
  }

  @Override
  public String toString() {
    return fields.entrySet().stream()
        .map(field -> json(field.getKey()) + ":" + json(field.getValue()))
        .collect(Collectors.joining(",", "{", "}"));
  }

  private static String json(Object value) {
    if (value instanceof long[]) return Arrays.toString((long[]) value);
    if (value instanceof List) {
      return ((List<?>) value).stream().map(Answer::json).collect(Collectors.joining(",", "[", "]"));
    }
    if (!(value instanceof String)) return String.valueOf(value);
    StringBuilder quoted = new StringBuilder("\"");
    for (char letter : ((String) value).toCharArray()) {
      boolean plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
      quoted.append(plain ? String.valueOf(letter) : String.format(Locale.ROOT, "\\u%04x", (int) letter));
    }
    return quoted.append('"').toString();
  }
}
