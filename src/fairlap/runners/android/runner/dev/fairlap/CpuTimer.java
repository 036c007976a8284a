package dev.fairlap;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/**
 * Counts the CPU time of all the process's threads, from when it is made. Java has no clock for that finer than a
 * millisecond, so this reads the scheduler's files, where another running thread's time is up to a tick old.
 */
final class CpuTimer {
  private static final long TICK = 4_000_000; // Android's kernels tick at least 250 times a second.
  private static final File TASKS = new File("/proc/self/task");

  private final String self;
  private final int threads;
  private final Map<String, Long> others;
  private final long own;

  /** At most `threads` work at once. */
  CpuTimer(int threads) throws IOException {
    this.threads = threads;
    self = new File("/proc/thread-self").getCanonicalFile().getName();
    others = otherTimes();
    own = ownTime(); // It is read last here and first at the end, which leaves out the reading of the others.
  }

  /** Adds `cpu` to an answer, unless the ticks could put it out by more than 5% or the kernel keeps no such files. */
  Answer addTo(Answer answer) {
    long used = ownTime() - own;
    for (Map.Entry<String, Long> thread : otherTimes().entrySet()) {
      used += Math.max(0, thread.getValue() - others.getOrDefault(thread.getKey(), 0L));
    }
    return own > 0 && used > 20 * TICK * (threads - 1) ? answer.with("cpu", used) : answer;
  }

  private long ownTime() {
    Thread.yield(); // The scheduler then brings this thread's time up to date.
    return time(self);
  }

  private Map<String, Long> otherTimes() {
    Map<String, Long> times = new HashMap<>();
    for (String thread : TASKS.list()) {
      if (!thread.equals(self)) times.put(thread, time(thread));
    }
    return times;
  }

  private static long time(String thread) {
    try (FileInputStream file = new FileInputStream(new File(new File(TASKS, thread), "schedstat"))) {
      byte[] line = new byte[64];
      file.read(line);
      String text = new String(line, ISO_8859_1);
      return Long.parseLong(text.substring(0, text.indexOf(' ')));
    } catch (IOException ended) {
      return 0;
    }
  }
}
