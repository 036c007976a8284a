package dev.fairlap;

import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.pytorch.executorch.EValue;

/** The files `prefix`0, `prefix`1, ..., which take the outputs of one inference after another. */
final class OutputFiles implements AutoCloseable {
  private final String prefix;
  private final List<String> orders;
  // Each has null for an output that isn't numbers.
  private final List<OutputStream> files = new ArrayList<>();
  private final List<Answer> described = new ArrayList<>();

  OutputFiles(String prefix, List<String> orders) {
    this.prefix = prefix;
    this.orders = orders;
  }

  /** The first outputs fix the shapes. */
  void append(EValue[] outputs) throws IOException, Refusal {
    for (int i = 0; i < outputs.length; i++) {
      ByteBuffer bytes = Tensors.bytesOf(outputs[i]);
      if (i == files.size()) {
        files.add(bytes == null ? null : new BufferedOutputStream(new FileOutputStream(prefix + i)));
        described.add(bytes == null ? null : describe(outputs[i], orders.get(i)));
      }
      if (bytes == null) continue;
      if (!Arrays.equals(shapeOf(outputs[i]), (long[]) described.get(i).fields.get("shape"))) {
        throw new Refusal("ShapeChanged", "output " + i + " changes its shape between samples");
      }
      files.get(i).write(bytes.array());
    }
  }

  Answer answer() {
    return new Answer().with("outputs", described);
  }

  private static long[] shapeOf(EValue value) {
    return value.isTensor() ? value.toTensor().shape() : new long[0];
  }

  private static Answer describe(EValue value, String order) {
    Answer answer = new Answer().with("shape", shapeOf(value));
    if (!value.isTensor()) answer.with("dtype", value.isInt() ? "int64" : value.isDouble() ? "float64" : "bool");
    return order.isEmpty() ? answer : answer.with("dim_order", Command.numbers(order));
  }

  @Override
  public void close() throws IOException {
    for (OutputStream file : files) {
      if (file != null) file.close();
    }
  }
}
