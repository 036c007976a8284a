package dev.fairlap;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.pytorch.executorch.EValue;
import org.pytorch.executorch.ExecuTorchRuntime;
import org.pytorch.executorch.ExecutorchRuntimeException;
import org.pytorch.executorch.Module;

/** ExecuTorch's Module, from org.pytorch:executorch-android. */
final class ExecuTorchEngine implements Engine {
  private static final String NOWHERE = "/dev/null";

  private int threads;
  private Module module;
  private String method;
  private List<String> outputOrders;
  private EValue[] values;
  private EValue[] outputs;
  private boolean traced; // A library built for profiling traces every inference, asked or not.

  /** A model's backends are fixed on export, so there is no accelerator to choose. */
  @Override
  public void start(int threads, String accelerator) {
    this.threads = threads;
    ExecuTorchRuntime.getRuntime();
  }

  @Override
  public void prepare(Command load) throws Refusal {
    if (load.has("state")) throw new Refusal("NotInJava", "putting state back");
    if (load.has("weights")) throw new Refusal("NotInJava", "separate weights");
    List<String> registered = Arrays.asList(ExecuTorchRuntime.getRegisteredBackends());
    for (String backend : load.all("backend")) {
      if (!registered.contains(backend)) throw new Refusal("BackendMissing", backend);
    }
    method = load.text("method");
    outputOrders = load.all("gives");
    values = load.all("takes").stream().map(ExecuTorchEngine::scalar).toArray(EValue[]::new);

    // Only a Module can size the thread pool, which then stays. A mapped one with no method loaded reads no weights.
    Module.load(load.text("model"), Module.LOAD_MODE_MMAP, threads).destroy();
  }

  @Override
  public void load(Command load) throws Refusal {
    int mode = load.number("map", 0) != 0 ? Module.LOAD_MODE_MMAP : Module.LOAD_MODE_FILE;
    module = Module.load(load.text("model"), mode, threads);
    module.loadMethod(method);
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

  @Override
  public void describe(Command load, Answer loaded) throws Refusal {
    traced = module.etdump(NOWHERE);
    if (traced) loaded.with("always_traced", true);
    if (!traced && load.number("trace", 0) != 0) throw noTracer();
  }

  @Override
  public void setInput(int index, Input input) throws Refusal {
    values[index] = EValue.from(Tensors.over(input));
  }

  @Override
  public void infer() {
    outputs = module.execute(method, values);
  }

  @Override
  public List<Output> outputs() throws Refusal {
    List<Output> found = new ArrayList<>();
    for (int i = 0; i < outputs.length; i++) {
      Output output = Tensors.outputOf(outputs[i]);
      String order = outputOrders.get(i);
      found.add(output == null || order.isEmpty() ? output : output.with("dim_order", Command.numbers(order)));
    }
    return found;
  }

  @Override
  public void dropTrace() {
    if (traced) module.etdump(NOWHERE);
  }

  @Override
  public void writeTrace(File file) throws IOException, Refusal {
    if (!traced) throw noTracer();
    if (!module.etdump(file.getPath())) throw new IOException("can't write " + file);
  }

  private static Refusal noTracer() {
    return new Refusal("NoTracer", "etdump() wrote nothing");
  }

  @Override
  public TextModel loadText(Command load) throws Refusal {
    return new Generation(load, threads);
  }

  @Override
  public Refusal refusalFor(Exception error) {
    if (!(error instanceof ExecutorchRuntimeException)) return null;
    // The library logs to logcat and to a buffer, and the reason is only there.
    ExecutorchRuntimeException own = (ExecutorchRuntimeException) error;
    return new Refusal(nameOf(own.getErrorCode()), own.getMessage() + "\n" + own.getDetailedError());
  }

  private static String nameOf(int code) {
    switch (code) {
      case ExecutorchRuntimeException.NOT_SUPPORTED: return "NotSupported";
      case ExecutorchRuntimeException.NOT_IMPLEMENTED: return "NotImplemented";
      case ExecutorchRuntimeException.INVALID_ARGUMENT: return "InvalidArgument";
      case ExecutorchRuntimeException.INVALID_TYPE: return "InvalidType";
      case ExecutorchRuntimeException.OPERATOR_MISSING: return "OperatorMissing";
      case ExecutorchRuntimeException.NOT_FOUND: return "NotFound";
      case ExecutorchRuntimeException.MEMORY_ALLOCATION_FAILED: return "MemoryAllocationFailed";
      case ExecutorchRuntimeException.INVALID_PROGRAM: return "InvalidProgram";
      case ExecutorchRuntimeException.INVALID_EXTERNAL_DATA: return "InvalidExternalData";
      case ExecutorchRuntimeException.DELEGATE_INVALID_COMPATIBILITY: return "DelegateInvalidCompatibility";
      default: return "RunnerFailed";
    }
  }

  @Override
  public void close() {
    if (module != null) module.destroy();
  }
}
