package dev.fairlap;

import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The files `prefix`0, `prefix`1, ..., which take the outputs of one inference after another. */
final class OutputFiles implements AutoCloseable {
  private final String prefix;
  private final byte[] chunk = new byte[1 << 16];
  // Each has null for an output that isn't numbers.
  private final List<OutputStream> files = new ArrayList<>();
  private final List<Answer> described = new ArrayList<>();

  OutputFiles(String prefix) {
    this.prefix = prefix;
  }

  /** The first outputs fix the shapes. */
  void append(List<Output> outputs) throws IOException, Refusal {
    for (int i = 0; i < outputs.size(); i++) {
      Output output = outputs.get(i);
      if (i == files.size()) {
        files.add(output == null ? null : new BufferedOutputStream(new FileOutputStream(prefix + i)));
        described.add(output == null ? null : output.described);
      }
      if (output == null) continue;
      if (!Arrays.equals(output.shape, (long[]) described.get(i).fields.get("shape"))) {
        throw new Refusal("ShapeChanged", "output " + i + " changes its shape between samples");
      }
      for (output.bytes.rewind(); output.bytes.hasRemaining(); ) {
        int size = Math.min(chunk.length, output.bytes.remaining());
        output.bytes.get(chunk, 0, size);
        files.get(i).write(chunk, 0, size);
      }
    }
  }

  Answer answer() {
    return new Answer().with("outputs", described);
  }

  @Override
  public void close() throws IOException {
    for (OutputStream file : files) {
      if (file != null) file.close();
    }
  }
}
