package dev.fairlap;

import java.io.UnsupportedEncodingException;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One line of docs/protocol.md: a verb, then percent-encoded fields. */
final class Command {
  final String verb;
  private final Map<String, List<String>> fields = new HashMap<>();

  Command(String line) throws Refusal, UnsupportedEncodingException {
    String[] words = line.trim().split(" +");
    verb = words[0];
    for (String word : Arrays.copyOfRange(words, 1, words.length)) {
      String[] field = word.split("=", 2);
      if (field.length < 2) throw new Refusal("BadCommand", "expected key=value, not " + word);
      String value = URLDecoder.decode(field[1].replace("+", "%2B"), "UTF-8");
      fields.computeIfAbsent(field[0], key -> new ArrayList<>()).add(value);
    }
  }

  static String encode(String value) throws UnsupportedEncodingException {
    return URLEncoder.encode(value, "UTF-8").replace("+", "%20");
  }

  List<String> all(String key) {
    return fields.getOrDefault(key, Collections.emptyList());
  }

  boolean has(String key) {
    return fields.containsKey(key);
  }

  String text(String key) throws Refusal {
    if (!has(key)) throw new Refusal("BadCommand", verb + " needs " + key);
    return all(key).get(all(key).size() - 1);
  }

  long number(String key, long otherwise) throws Refusal {
    return has(key) ? Long.parseLong(text(key)) : otherwise;
  }

  static long[] numbers(String text) {
    return text.isEmpty() ? new long[0] : Arrays.stream(text.split(",")).mapToLong(Long::parseLong).toArray();
  }
}
