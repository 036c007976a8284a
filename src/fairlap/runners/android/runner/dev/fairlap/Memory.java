package dev.fairlap;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** This process's memory as the kernel counts it. A phone swaps to compressed RAM, so swap is memory too. */
final class Memory {
  private long peak;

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
