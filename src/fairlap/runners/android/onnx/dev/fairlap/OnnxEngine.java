package dev.fairlap;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtProvider;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.TensorInfo;
import ai.onnxruntime.providers.NNAPIFlags;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** ONNX Runtime's session, from com.microsoft.onnxruntime:onnxruntime-android. */
class OnnxEngine implements Engine {
  // The file of y = Identity(x), for one float.
  private static final String EMPTY_MODEL =
      "CAg6MwoQCgF4EgF5IghJZGVudGl0eRIFZW1wdHlaCwoBeBIGCgQIARIAYgsKAXkSBgoECAESAEICEA0=";
  private static final OrtProvider[] ACCELERATORS = {OrtProvider.NNAPI, OrtProvider.XNNPACK, OrtProvider.WEBGPU};
  private static final Pattern NODE = Pattern.compile("\"node_index\" *: *\"?(\\d+)");
  private static final Pattern NAME = Pattern.compile("\"name\" *: *\"(.*?)_kernel_time\"");

  private OrtEnvironment environment;
  private int threads;
  private OrtProvider provider;
  private String model;
  private OrtSession.SessionOptions options; // It has to outlive its session.
  private OrtSession session;
  private Path profiles; // The folder in which a traced session writes.
  private List<String> inputNames;
  private List<String> outputNames; // A graph can list a name twice, and a result holds it once.
  private final Map<String, OnnxTensor> inputs = new HashMap<>();
  private OrtSession.Result result;

  @Override
  public void start(int threads, String accelerator) throws Exception {
    // The runtime would report each session to its maker, from a thread that runs beside the clock.
    Posix.setenv("ORT_DISABLE_TELEMETRY", "1");
    environment = OrtEnvironment.getEnvironment();
    environment.setTelemetry(false);
    this.threads = threads;
    provider = providerNamed(accelerator);
    // The first session registers every operator and kernel.
    try (OrtSession.SessionOptions plain = new OrtSession.SessionOptions()) {
      plain.setIntraOpNumThreads(1);
      environment.createSession(Base64.getDecoder().decode(EMPTY_MODEL), plain).close();
    }
  }

  OrtProvider providerNamed(String accelerator) throws Refusal {
    Map<String, OrtProvider> offered = new TreeMap<>(Collections.singletonMap("cpu", OrtProvider.CPU));
    for (OrtProvider each : ACCELERATORS) {
      if (OrtEnvironment.getAvailableProviders().contains(each)) offered.put(lowerCase(each), each);
    }
    if (offered.containsKey(accelerator)) return offered.get(accelerator);
    throw new Refusal("AcceleratorMissing", accelerator + ". It has: " + String.join(", ", offered.keySet()));
  }

  @Override
  public void load(Command load) throws Exception {
    model = load.text("model");
    open(load.number("trace", 0) != 0);
    inputNames = load.all("input");
    outputNames = load.all("output");
  }

  private void open(boolean traced) throws IOException, OrtException {
    options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(threads);
    // From its name alone, the runtime would take a model called a.ort for its other format.
    options.addConfigEntry("session.load_model_format", "ONNX");
    // NNAPI would otherwise accept nodes for its own slow kernels on the CPU.
    if (provider == OrtProvider.NNAPI) options.addNnapi(EnumSet.of(NNAPIFlags.CPU_DISABLED));
    if (provider == OrtProvider.WEBGPU) options.addWebGPU(Collections.emptyMap());
    if (provider == OrtProvider.XNNPACK) {
      // XNNPACK has a thread pool of its own, and the session's would compete with it.
      options.setIntraOpNumThreads(1);
      options.addXnnpack(Collections.singletonMap("intra_op_num_threads", String.valueOf(threads)));
    }
    if (traced) {
      profiles = Files.createTempDirectory("onnx");
      options.enableProfiling(profiles.resolve("profile").toString());
    }
    session = environment.createSession(model, options);
  }

  @Override
  public void setInput(int index, Input input) throws OrtException, Refusal {
    OnnxTensor tensor = OnnxTensor.createTensor(environment, input.bytes, input.shape, typeOf(input.dtype));
    OnnxTensor replaced = inputs.put(inputNames.get(index), tensor);
    if (replaced != null) replaced.close();
  }

  private static OnnxJavaType typeOf(String dtype) throws Refusal {
    for (OnnxJavaType type : OnnxJavaType.values()) {
      if (dtypeOf(lowerCase(type)).equals(dtype)) return type;
    }
    throw new Refusal("NotInJava", "a tensor of " + dtype);
  }

  private static String dtypeOf(String type) {
    return type.equals("float") ? "float32" : type.equals("double") ? "float64" : type;
  }

  private static String lowerCase(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT);
  }

  /** An app has to free each result too, and the next one then reuses its memory. */
  @Override
  public void infer() throws OrtException {
    dropResult();
    result = session.run(inputs);
  }

  private void dropResult() {
    if (result != null) result.close();
    result = null;
  }

  @Override
  public List<Output> outputs() throws OrtException {
    List<Output> outputs = new ArrayList<>();
    for (String name : outputNames) {
      OnnxValue value = result.get(name).orElse(null);
      outputs.add(value instanceof OnnxTensor ? outputOf((OnnxTensor) value) : null);
    }
    return outputs;
  }

  /**
   * With its dtype, which the file leaves out for a tensor that was made an output by its name alone. Only newer
   * libraries declare the exception.
   */
  private static Output outputOf(OnnxTensor tensor) throws OrtException {
    TensorInfo info = tensor.getInfo();
    if (info.type == OnnxJavaType.STRING || info.type == OnnxJavaType.UNKNOWN) return null;
    ByteBuffer bytes = info.getNumElements() == 0 ? ByteBuffer.allocate(0) : tensor.getByteBuffer();
    // Java's own types would call unsigned numbers signed.
    return new Output(info.getShape(), bytes).with("dtype", dtypeOf(lowerCase(info.onnxType).replaceAll(".*_", "")));
  }

  @Override
  public void writeTrace(File file) throws IOException, OrtException, Refusal {
    if (profiles == null) throw new Refusal("InvalidState", "trace needs load with trace=1");
    Files.move(Paths.get(session.endProfiling()), file.toPath(), REPLACE_EXISTING);
    Files.delete(profiles);
    profiles = null;
  }

  /** Java learns where the nodes are only from a profile, so this opens a traced session and runs it once. */
  @Override
  public int[] placement() throws Exception {
    closeSession();
    open(true);
    infer();
    File profile = File.createTempFile("onnx", ".json");
    try {
      writeTrace(profile);
      return placed(Files.readAllLines(profile.toPath(), ISO_8859_1));
    } finally {
      Files.delete(profile.toPath());
    }
  }

  /** An event is a line. A node in a loop has many, and a part that an accelerator has compiled is one node. */
  static int[] placed(List<String> events) {
    Map<String, Boolean> onCpu = new HashMap<>();
    for (String event : events) {
      Matcher name = NAME.matcher(event);
      Matcher node = NODE.matcher(event);
      if (name.find() && node.find()) {
        onCpu.put(node.group(1) + " " + name.group(1), event.contains("\"" + OrtProvider.CPU.getName() + "\""));
      }
    }
    return new int[] {Collections.frequency(onCpu.values(), false), onCpu.size()};
  }

  @Override
  public Refusal refusalFor(Exception error) {
    return error instanceof OrtException ? new Refusal("Rejected", error.getMessage().replace('\n', ' ')) : null;
  }

  private void closeSession() throws OrtException {
    dropResult();
    if (session != null) session.close();
    if (options != null) options.close();
    session = null;
    options = null;
  }

  @Override
  public void close() throws OrtException {
    closeSession();
    inputs.values().forEach(OnnxTensor::close);
  }
}
