package dev.fairlap;

import java.io.File;
import java.io.FileInputStream;
import java.nio.channels.FileChannel;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;

/** One method of a model on any engine, with the clock. Java can't always ask what a method takes, so `load` says. */
final class Inference {
  final Answer loaded;
  private final Engine engine;
  private final int threads;
  private final List<String> takes;
  private final Input[] inputs; // A scalar's place stays null.
  private final boolean freshState;
  private boolean ran;

  Inference(Engine engine, Command command, int threads) throws Exception {
    this.engine = engine;
    this.threads = threads;
    takes = command.all("takes");
    inputs = new Input[takes.size()];
    freshState = command.number("fresh_state", 0) != 0;

    long start = System.nanoTime();
    engine.load(command);
    loaded = new Answer().with("time", System.nanoTime() - start);
    engine.describe(command, loaded);
  }

  Answer input(Command command) throws Exception {
    long index = command.number("index", 0);
    if (index < 0 || index >= inputs.length) throw new Refusal("InvalidArgument", "there is no input " + index);
    Input input = new Input(command);
    engine.setInput((int) index, input);
    inputs[(int) index] = input;
    ran = false;
    return new Answer();
  }

  Answer run(Command command) throws Exception {
    Answer samples = time(command);
    engine.dropTrace();
    return samples;
  }

  Answer trace(Command command) throws Exception {
    File file = new File(command.text("file"));
    Answer samples = time(command);
    engine.writeTrace(file);
    return samples;
  }

  /** Stops at `count` inferences or after `duration`, whichever comes first. With a `period`, each waits its turn. */
  private Answer time(Command command) throws Exception {
    requireInputs();
    long duration = command.number("duration", Long.MAX_VALUE);
    long count = command.number("count", command.has("duration") ? Long.MAX_VALUE : 1);
    long period = command.number("period", 0);
    if (period < 0) throw new Refusal("InvalidArgument", "a period can't be negative");
    long[] samples = new long[512];
    long[] waits = new long[512];
    int taken = 0;
    ran = false;
    refill();
    CpuTimer cpu = new CpuTimer(threads);
    long began = System.nanoTime();
    long due = began;
    for (boolean last = false; !last; ) {
      long start = System.nanoTime();
      engine.infer();
      long end = System.nanoTime();
      if (taken == samples.length) {
        samples = Arrays.copyOf(samples, 2 * taken);
        waits = Arrays.copyOf(waits, 2 * taken);
      }
      waits[taken] = start - due;
      samples[taken++] = end - start;
      due += period;
      last = taken >= count || Math.max(end - began, due - began) >= duration;
      if (!last) refill();
      for (long left; period > 0 && (left = due - System.nanoTime()) > 0; ) LockSupport.parkNanos(left);
    }
    ran = true;
    Answer answer = cpu.addTo(new Answer()).with("samples", Arrays.copyOf(samples, taken));
    return period > 0 ? answer.with("waits", Arrays.copyOf(waits, taken)) : answer;
  }

  private void requireInputs() throws Refusal {
    for (int i = 0; i < inputs.length; i++) {
      if (inputs[i] == null && takes.get(i).equals("tensor")) throw new Refusal("InvalidState", "an input is not set");
    }
  }

  private void refill() throws Exception {
    for (Input input : inputs) {
      if (input != null && input.rewritten) input.fill();
    }
  }

  Answer outputs(Command command) throws Exception {
    if (!ran) throw new Refusal("InvalidState", "outputs come after run");
    if (freshState) inferAfresh();
    try (OutputFiles files = new OutputFiles(command.text("prefix"))) {
      files.append(engine.outputs());
      return files.answer();
    }
  }

  /** Runs each sample of a file once, and writes all their outputs. */
  Answer each(Command command) throws Exception {
    requireInputs();
    long count = command.number("count", 0);
    long size = Arrays.stream(inputs).filter(Objects::nonNull).mapToLong(input -> input.bytes.capacity()).sum();
    String path = command.text("file");
    try (FileChannel samples = new FileInputStream(path).getChannel();
        OutputFiles files = new OutputFiles(command.text("prefix"))) {
      if (count < 1 || samples.size() != count * size) {
        throw new Refusal("InvalidArgument", path + " doesn't hold exactly " + count + " samples, and at least one");
      }
      for (long sample = 0; sample < count; sample++) {
        for (Input input : inputs) {
          if (input != null) Input.read(samples, input.bytes);
        }
        inferAfresh();
        files.append(engine.outputs());
        engine.dropTrace();
      }
      return files.answer();
    }
  }

  private void inferAfresh() throws Exception {
    if (freshState) engine.resetState();
    engine.infer();
  }

  /** The libraries fall back on the CPU with no error. */
  Answer placement(String accelerator) throws Exception {
    requireInputs();
    ran = false;
    int[] operators = engine.placement();
    if (operators[0] == 0) throw new Refusal("AcceleratorUnused", accelerator);
    return new Answer().with("left_to_cpu", operators[1] - operators[0]);
  }
}
