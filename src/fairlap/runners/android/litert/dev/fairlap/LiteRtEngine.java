package dev.fairlap;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.File;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.Tensor;

/**
 * LiteRT's Interpreter, from com.google.ai.edge.litert:litert. Versions 1 and 2 both have it. Only version 1 has
 * delegates, so they are reached by reflection.
 */
final class LiteRtEngine implements Engine {
  // The file of y = abs(x), which runners/python/litert_empty.py writes.
  private static final String EMPTY_MODEL =
      "CAAAAFRGTDPs////AwAAABwAAAA8AAAADAEAABAAFAAEAAgADAAAABAAAAABAAAABAAAAPT///9lAAAAZQAAABAADAAEAAAAAAAIAAAAAAAB"
      + "AAAABAAAAOz///8gAAAAgAAAAIQAAACIAAAAEAAUAAQACAAMABAAAAAAAAIAAAAIAAAAMAAAAPT///8YAAAAHAAAABAADAAEAAAAAAAIAAAA"
      + "AAABAAAAAQAAAAEAAAB4AAAA9P///xgAAAAcAAAAEAAMAAQAAAAAAAgAAAAAAAEAAAABAAAAAQAAAHkAAAABAAAAAAAAAAEAAAABAAAAAQAA"
      + "AAQAAAD0////GAAAABwAAAAQAAwAAAAEAAgAAAAAAAAAAQAAAAAAAAABAAAAAQAAAAEAAAAEAAAA/P///xAABAAAAAAAAAAAAAAAAAA=";
  private static final Pattern DELEGATED = Pattern.compile(
      "Replacing (\\d+) out of (\\d+) node\\(s\\) with delegate \\((?!\\w*XNNPack)(?:.* for subgraph (\\d+))?");
  private static final Map<String, String> DELEGATES = new HashMap<>();

  static {
    DELEGATES.put("gpu", "org.tensorflow.lite.gpu.GpuDelegate");
    DELEGATES.put("nnapi", "org.tensorflow.lite.nnapi.NnApiDelegate");
  }

  private int threads;
  private String accelerator;
  private Class<?> delegateClass;
  private AutoCloseable delegate;
  private Interpreter interpreter;
  private Command load;
  // The first graph's tensors are found by their places, and another's only by their names in its signature.
  private String signature;
  private List<String> inputKeys;
  private List<String> outputKeys;
  private Input[] inputs;
  private boolean resized;
  private Object[] byPlace;
  private final Map<String, Object> byName = new HashMap<>();

  @Override
  public int ownThreads() {
    return 1;
  }

  @Override
  public void start(int threads, String accelerator) throws Refusal {
    this.threads = threads;
    this.accelerator = accelerator;
    if (!accelerator.equals("cpu")) {
      try {
        delegateClass = Class.forName(DELEGATES.getOrDefault(accelerator, ""));
      } catch (ClassNotFoundException error) {
        throw new Refusal("AcceleratorMissing", accelerator + ". Versions 1.x have gpu and nnapi");
      }
    }
    // The first model registers every operator, and starts XNNPACK.
    byte[] empty = Base64.getDecoder().decode(EMPTY_MODEL);
    new Interpreter(Input.allocate(empty.length).put(empty)).close();
  }

  @Override
  public void prepare(Command load) throws Refusal {
    this.load = load;
    signature = load.has("signature") ? load.text("signature") : null;
    inputKeys = load.all("input");
    outputKeys = load.all("output");
    inputs = new Input[inputKeys.size()];
    byPlace = new Object[inputs.length];
  }

  @Override
  public void load(Command load) throws Exception {
    Interpreter.Options options = new Interpreter.Options().setNumThreads(threads);
    if (delegateClass != null) addDelegate(options);
    File model = new File(load.text("model"));
    resized = false;
    try {
      interpreter = load.number("map", 1) != 0 ? new Interpreter(model, options) : new Interpreter(read(model), options);
    } catch (IllegalArgumentException error) {
      if (delegate == null || !error.getMessage().matches("(?s).*(to apply|applying) delegate.*")) throw error;
      throw new Refusal("AcceleratorUnused", accelerator + "\n" + error.getMessage());
    }
  }

  private void addDelegate(Interpreter.Options options) throws ReflectiveOperationException, Refusal {
    try {
      delegate = (AutoCloseable) delegateClass.getConstructor().newInstance();
    } catch (InvocationTargetException error) { // Its library needs the phone's drivers.
      throw new Refusal("AcceleratorUnused", accelerator + "\n" + error.getCause());
    }
    options.getClass().getMethod("addDelegate", Class.forName("org.tensorflow.lite.Delegate")).invoke(options, delegate);
  }

  private static ByteBuffer read(File model) throws Exception {
    try (FileChannel file = new FileInputStream(model).getChannel()) {
      ByteBuffer bytes = Input.allocate(file.size());
      Input.read(file, bytes);
      return bytes;
    }
  }

  /** After a change of shape, the next inference allocates the tensors again, and bears that time. */
  @Override
  public void setInput(int index, Input input) throws Refusal {
    String key = inputKeys.get(index);
    int[] shape = Arrays.stream(input.shape).mapToInt(Math::toIntExact).toArray();
    if (signature == null) {
      int place = Integer.parseInt(key);
      resized |= !Arrays.equals(shape, interpreter.getInputTensor(place).shape());
      interpreter.resizeInput(place, shape);
      byPlace[place] = input.bytes;
    } else if (Arrays.equals(shape, interpreter.getInputTensorFromSignature(key, signature).shape())) {
      byName.put(key, input.bytes);
    } else {
      throw new Refusal("NotInJava", "resizing the inputs of any signature but the model's first");
    }
    inputs[index] = input;
  }

  /** The library copies the inputs in. It is given nowhere to copy the outputs to, since they can be read in place. */
  @Override
  public void infer() {
    if (signature == null) {
      interpreter.runForMultipleInputsOutputs(byPlace, Collections.emptyMap());
    } else {
      interpreter.runSignature(byName, Collections.emptyMap(), signature);
    }
  }

  @Override
  public List<Output> outputs() throws ReflectiveOperationException {
    List<Output> outputs = new ArrayList<>();
    for (String key : outputKeys) {
      Tensor tensor = signature == null
          ? interpreter.getOutputTensor(Integer.parseInt(key))
          : interpreter.getOutputTensorFromSignature(key, signature);
      // The library remembers a shape until it next allocates, though some outputs get theirs as the model runs.
      Method refresh = tensor.getClass().getDeclaredMethod("refreshShape");
      refresh.setAccessible(true);
      refresh.invoke(tensor);
      ByteBuffer bytes = tensor.numBytes() == 0 ? ByteBuffer.allocate(0) : tensor.asReadOnlyBuffer();
      outputs.add(new Output(Arrays.stream(tensor.shape()).asLongStream().toArray(), bytes));
    }
    return outputs;
  }

  /** Only loading the model again puts its resource variables back. */
  @Override
  public void resetState() throws Exception {
    close();
    load(load);
    for (int index = 0; index < inputs.length; index++) setInput(index, inputs[index]);
  }

  /** The library says what a delegate took only on stderr and in logcat, as it loads a model. */
  @Override
  public int[] placement() throws Exception {
    File log = File.createTempFile("litert", ".log");
    FileDescriptor stderr = Posix.dup(FileDescriptor.err);
    try (FileOutputStream file = new FileOutputStream(log)) {
      Posix.dup2(file.getFD(), Posix.STDERR);
      resetState();
      int outdated = resized ? (int) log.length() : 0; // With other shapes, a delegate chooses again.
      interpreter.allocateTensors();
      return delegated(new String(Files.readAllBytes(log.toPath()), ISO_8859_1).substring(outdated), load);
    } finally {
      Posix.dup2(stderr, Posix.STDERR);
      Files.delete(log.toPath());
    }
  }

  /**
   * There is a line for each graph that the delegate took part of, also for those of other signatures. Older libraries
   * don't number it, and then it is known by its size. XNNPACK takes what it can of the rest, and that is the CPU.
   */
  static int[] delegated(String log, Command load) throws Refusal {
    int[] operators = new int[2];
    List<String> others = new ArrayList<>(load.all("other_graph"));
    String own = load.text("graph");
    boolean ownLogged = false;
    for (Matcher line = DELEGATED.matcher(log); line.find(); ) {
      boolean numbered = line.group(3) != null;
      String graph = numbered ? line.group(3) + ":\\d+" : "\\d+:" + line.group(2);
      String other = others.stream().filter(each -> each.matches(graph)).findFirst().orElse(null);
      if (other == null) {
        operators[0] += Integer.parseInt(line.group(1));
        operators[1] += Integer.parseInt(line.group(2));
        ownLogged |= own.matches(graph);
      } else if (!numbered) {
        others.remove(other);
      }
    }
    if (!ownLogged) operators[1] += Integer.parseInt(own.split(":")[1]);
    return operators;
  }

  @Override
  public Refusal refusalFor(Exception error) {
    boolean own = error instanceof IllegalArgumentException || error instanceof IllegalStateException;
    return own ? new Refusal("Rejected", String.valueOf(error.getMessage()).replaceAll("\\s+", " ").trim()) : null;
  }

  @Override
  public void close() throws Exception {
    if (interpreter != null) interpreter.close();
    if (delegate != null) delegate.close();
  }
}
