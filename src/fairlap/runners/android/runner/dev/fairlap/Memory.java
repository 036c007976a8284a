package dev.fairlap;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** This process's memory as the kernel counts it. A phone swaps to compressed RAM, so swap is memory too. */
final class Memory {
  private long peak;
  private Held before = new Held();

  static final class Held {
    long own; // Private memory: what the system can't drop and read from a file again.
    long code; // The resident pages of programs and libraries.
  }

  void beforeLoad() throws IOException {
    before = settled();
  }

  Answer steady() throws IOException {
    Held now = settled();
    return new Answer().with("private", now.own - before.own).with("code", now.code - before.code);
  }

  /** Android's allocator gives freed pages back unasked, so only Java's garbage has to go. */
  private static Held settled() throws IOException {
    Runtime.getRuntime().gc(); // Android may put off System.gc().
    try (BufferedReader mappings = Files.newBufferedReader(Paths.get("/proc/self/smaps"), ISO_8859_1)) {
      return held(mappings);
    }
  }

  static Held held(BufferedReader mappings) throws IOException {
    Held held = new Held();
    Map<String, Long> clean = new HashMap<>(); // By the file's inode.
    Set<String> programs = new HashSet<>();
    String file = "0";
    for (String line; (line = mappings.readLine()) != null; ) {
      if (!Character.isUpperCase(line.charAt(0))) {
        String[] words = line.split(" ", 6);
        file = words[4];
        if (!file.equals("0") && words[1].contains("x")) programs.add(file);
      } else if (line.startsWith("Rss:")) {
        clean.merge(file, size(line), Long::sum);
      } else if (line.startsWith("Anonymous:")) {
        clean.merge(file, -size(line), Long::sum);
        held.own += size(line);
      } else if (line.startsWith("Swap:")) {
        held.own += size(line);
      }
    }
    for (String program : programs) held.code += clean.get(program);
    return held;
  }

  private static long size(String line) {
    return Long.parseLong(line.substring(line.indexOf(':') + 1, line.lastIndexOf(' ')).trim()) * 1024;
  }

  Answer read() throws IOException, Refusal {
    return note(new String(Files.readAllBytes(Paths.get("/proc/self/status")), ISO_8859_1));
  }

  /** The kernel's own peak leaves swap out, so the largest sum seen stands in for it. */
  Answer note(String status) throws Refusal {
    long resident = bytes(status, "VmRSS");
    if (resident == 0) throw new Refusal("AccessFailed", "/proc/self/status gives no resident size");
    long current = resident + bytes(status, "VmSwap");
    peak = Math.max(peak, Math.max(current, bytes(status, "VmHWM")));
    return new Answer().with("current", current).with("peak", peak);
  }

  private static long bytes(String status, String name) {
    Matcher line = Pattern.compile("(?m)^" + name + ":\\s*(\\d+) kB").matcher(status);
    return line.find() ? Long.parseLong(line.group(1)) * 1024 : 0;
  }
}
