package dev.fairlap;

import java.io.FileInputStream;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import org.pytorch.executorch.EValue;
import org.pytorch.executorch.ExecuTorchRuntime;
import org.pytorch.executorch.Module;

/** One method of a model. Java can't ask what it takes and gives, so `load` says. */
final class Inference implements AutoCloseable {
  private static final String NOWHERE = "/dev/null";

  final Answer loaded;
  private final Module module;
  private final String method;
  private final int threads;
  private final List<String> outputOrders;
  private final EValue[] values;
  private final Tensors.Input[] tensors;
  private final boolean traced; // A library built for profiling traces every inference, asked or not.
  private EValue[] outputs;

  Inference(Command command, int threads) throws Refusal {
    if (command.has("state")) throw new Refusal("NotInJava", "putting state back");
    if (command.has("weights")) throw new Refusal("NotInJava", "separate weights");
    method = command.text("method");
    this.threads = threads;
    outputOrders = command.all("gives");
    values = command.all("takes").stream().map(Inference::scalar).toArray(EValue[]::new);
    tensors = new Tensors.Input[values.length];
    List<String> registered = Arrays.asList(ExecuTorchRuntime.getRegisteredBackends());
    for (String backend : command.all("backend")) {
      if (!registered.contains(backend)) throw new Refusal("BackendMissing", backend);
    }

    int mode = command.number("map", 0) != 0 ? Module.LOAD_MODE_MMAP : Module.LOAD_MODE_FILE;
    long start = System.nanoTime();
    module = Module.load(command.text("model"), mode, threads);
    module.loadMethod(method);
    loaded = new Answer().with("time", System.nanoTime() - start);

    traced = module.etdump(NOWHERE);
    if (traced) loaded.with("always_traced", true);
    if (!traced && command.number("trace", 0) != 0) throw new Refusal("NoTracer", "etdump() wrote nothing");
  }

  /** From `int:3`, `bool:1`, or `float:` and the bits of a double. A tensor's place stays empty until `input`. */
  private static EValue scalar(String declared) {
    String[] parts = declared.split(":");
    switch (parts[0]) {
      case "int": return EValue.from(Long.parseLong(parts[1]));
      case "float": return EValue.from(Double.longBitsToDouble(Long.parseLong(parts[1])));
      case "bool": return EValue.from(parts[1].equals("1"));
      default: return null;
    }
  }

  Answer input(Command command) throws IOException, Refusal {
    long index = command.number("index", 0);
    if (index < 0 || index >= values.length) throw new Refusal("InvalidArgument", "there is no input " + index);
    Tensors.Input input = new Tensors.Input(command);
    tensors[(int) index] = input;
    values[(int) index] = EValue.from(input.tensor);
    return new Answer();
  }

  Answer run(Command command) throws IOException, Refusal {
    Answer samples = time(command);
    if (traced) module.etdump(NOWHERE); // The events would otherwise pile up in memory.
    return samples;
  }

  Answer trace(Command command) throws IOException, Refusal {
    if (!traced) throw new Refusal("NoTracer", "etdump() wrote nothing");
    String file = command.text("file");
    Answer samples = time(command);
    if (!module.etdump(file)) throw new IOException("can't write " + file);
    return samples;
  }

  /** Stops at `count` inferences or after `duration`, whichever comes first. With a `period`, each waits its turn. */
  private Answer time(Command command) throws IOException, Refusal {
    requireInputs();
    long duration = command.number("duration", Long.MAX_VALUE);
    long count = command.number("count", command.has("duration") ? Long.MAX_VALUE : 1);
    long period = command.number("period", 0);
    if (period < 0) throw new Refusal("InvalidArgument", "a period can't be negative");
    long[] samples = new long[512];
    long[] waits = new long[512];
    int taken = 0;
    refill();
    CpuTimer cpu = new CpuTimer(threads);
    long began = System.nanoTime();
    long due = began;
    for (boolean last = false; !last; ) {
      long start = System.nanoTime();
      outputs = module.execute(method, values);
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
    Answer answer = cpu.addTo(new Answer()).with("samples", Arrays.copyOf(samples, taken));
    return period > 0 ? answer.with("waits", Arrays.copyOf(waits, taken)) : answer;
  }

  private void requireInputs() throws Refusal {
    if (Arrays.asList(values).contains(null)) throw new Refusal("InvalidState", "an input is not set");
  }

  private void refill() throws IOException, Refusal {
    for (Tensors.Input input : tensors) {
      if (input != null && input.rewritten) input.fill();
    }
  }

  Answer outputs(Command command) throws IOException, Refusal {
    if (outputs == null) throw new Refusal("InvalidState", "outputs come after run");
    try (OutputFiles files = new OutputFiles(command.text("prefix"), outputOrders)) {
      files.append(outputs);
      return files.answer();
    }
  }

  /** Runs each sample of a file once, and writes all their outputs. */
  Answer each(Command command) throws IOException, Refusal {
    requireInputs();
    long count = command.number("count", 0);
    long size = Arrays.stream(tensors).filter(Objects::nonNull).mapToLong(Tensors.Input::size).sum();
    String path = command.text("file");
    try (FileChannel samples = new FileInputStream(path).getChannel();
        OutputFiles files = new OutputFiles(command.text("prefix"), outputOrders)) {
      if (count < 1 || samples.size() != count * size) {
        throw new Refusal("InvalidArgument", path + " doesn't hold exactly " + count + " samples, and at least one");
      }
      for (long sample = 0; sample < count; sample++) {
        for (Tensors.Input input : tensors) {
          if (input != null) input.take(samples);
        }
        outputs = module.execute(method, values);
        files.append(outputs);
        if (traced) module.etdump(NOWHERE);
      }
      return files.answer();
    }
  }

  @Override
  public void close() {
    module.destroy();
  }
}
