package dev.fairlap;

import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.util.Arrays;

/** An input tensor's bytes, outside the Java heap's moving parts. */
final class Input {
  private static final int OVERREAD = 128; // XNNPACK's kernels read a little past the end of a tensor.

  final String dtype;
  final long[] shape;
  final ByteBuffer bytes;
  final boolean rewritten; // The method writes into these very bytes.
  private final String path;

  Input(Command command) throws IOException, Refusal {
    path = command.text("file");
    rewritten = command.number("rewritten", 0) != 0;
    dtype = command.text("dtype");
    shape = Command.numbers(command.text("shape"));
    long width = dtype.equals("bool") ? 1 : Long.parseLong(dtype.replaceAll("\\D*(\\d+).*", "$1")) / 8;
    bytes = allocate(Arrays.stream(shape).reduce(width, Math::multiplyExact));
    fill();
  }

  /** Returns bytes that a library can use in place. */
  static ByteBuffer allocate(long size) throws Refusal {
    if (size > Integer.MAX_VALUE - OVERREAD) throw new Refusal("NotInJava", "a buffer of over 2 GB");
    ByteBuffer padded = ByteBuffer.allocateDirect((int) size + OVERREAD);
    padded.limit((int) size);
    return padded.slice().order(ByteOrder.nativeOrder());
  }

  /** Fills `bytes` from where the file stands. */
  static void read(FileChannel file, ByteBuffer bytes) throws IOException {
    for (ByteBuffer rest = bytes.duplicate(); rest.hasRemaining(); ) {
      if (file.read(rest) < 0) throw new IOException("a file ended early");
    }
  }

  void fill() throws IOException, Refusal {
    try (FileChannel file = new FileInputStream(path).getChannel()) {
      if (file.size() != bytes.capacity()) {
        throw new Refusal("InvalidArgument", path + " doesn't hold exactly " + bytes.capacity() + " bytes");
      }
      read(file, bytes);
    }
  }
}
