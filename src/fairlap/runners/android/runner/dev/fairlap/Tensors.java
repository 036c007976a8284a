package dev.fairlap;

import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import org.pytorch.executorch.EValue;
import org.pytorch.executorch.Tensor;

/** Values on their way between files and the library. */
final class Tensors {
  private static final int OVERREAD = 128; // XNNPACK's kernels read a little past the end of a tensor.

  private Tensors() {}

  /** An input tensor over bytes of its own, outside the Java heap's moving parts. */
  static final class Input {
    final Tensor tensor;
    final boolean rewritten; // The method writes into these very bytes.
    private final String path;
    private final ByteBuffer bytes;

    Input(Command command) throws IOException, Refusal {
      path = command.text("file");
      rewritten = command.number("rewritten", 0) != 0;
      String dtype = command.text("dtype");
      long[] shape = Command.numbers(command.text("shape"));
      int size = Math.toIntExact(Tensor.numel(shape) * width(dtype));
      ByteBuffer padded = ByteBuffer.allocateDirect(Math.addExact(size, OVERREAD));
      padded.limit(size);
      bytes = padded.slice().order(ByteOrder.nativeOrder());
      tensor = over(bytes, dtype, shape);
      fill();
    }

    void fill() throws IOException, Refusal {
      try (FileChannel file = new FileInputStream(path).getChannel()) {
        if (file.size() != bytes.capacity()) {
          throw new Refusal("InvalidArgument", path + " doesn't hold exactly " + bytes.capacity() + " bytes");
        }
        take(file);
      }
    }

    /** Takes the next bytes of a file. */
    void take(FileChannel file) throws IOException {
      for (ByteBuffer rest = bytes.duplicate(); rest.hasRemaining(); ) {
        if (file.read(rest) < 0) throw new IOException("a file of inputs ended early");
      }
    }

    int size() {
      return bytes.capacity();
    }
  }

  private static int width(String dtype) throws Refusal {
    switch (dtype) {
      case "uint8": case "int8": return 1;
      case "float16": return 2;
      case "int32": case "float32": return 4;
      case "int64": case "float64": return 8;
      default: throw new Refusal("NotInJava", "a tensor of " + dtype);
    }
  }

  private static Tensor over(ByteBuffer bytes, String dtype, long[] shape) {
    switch (dtype) {
      case "uint8": return Tensor.fromBlobUnsigned(bytes, shape);
      case "int8": return Tensor.fromBlob(bytes, shape);
      case "float16": return Tensor.fromBlob(bytes.asShortBuffer(), shape);
      case "int32": return Tensor.fromBlob(bytes.asIntBuffer(), shape);
      case "float32": return Tensor.fromBlob(bytes.asFloatBuffer(), shape);
      case "int64": return Tensor.fromBlob(bytes.asLongBuffer(), shape);
      default: return Tensor.fromBlob(bytes.asDoubleBuffer(), shape);
    }
  }

  /** Returns an output's bytes as they lie in memory, or null where it isn't numbers. */
  static ByteBuffer bytesOf(EValue value) throws Refusal {
    if (value.isTensor()) return bytesOf(value.toTensor());
    if (value.isInt()) return room(8).putLong(value.toInt());
    if (value.isDouble()) return room(8).putDouble(value.toDouble());
    return value.isBool() ? room(1).put((byte) (value.toBool() ? 1 : 0)) : null;
  }

  private static ByteBuffer bytesOf(Tensor tensor) throws Refusal {
    long count = tensor.numel();
    ByteBuffer bytes;
    switch (tensor.dtype()) {
      case UINT8: tensor.copyDataIntoUnsigned(bytes = room(count)); break;
      case INT8: tensor.copyDataInto(bytes = room(count)); break;
      case HALF: tensor.copyDataInto((bytes = room(2 * count)).asShortBuffer()); break;
      case INT32: tensor.copyDataInto((bytes = room(4 * count)).asIntBuffer()); break;
      case FLOAT: tensor.copyDataInto((bytes = room(4 * count)).asFloatBuffer()); break;
      case INT64: tensor.copyDataInto((bytes = room(8 * count)).asLongBuffer()); break;
      case DOUBLE: tensor.copyDataInto((bytes = room(8 * count)).asDoubleBuffer()); break;
      default: throw new Refusal("NotInJava", "a tensor of " + tensor.dtype());
    }
    return bytes;
  }

  private static ByteBuffer room(long size) {
    return ByteBuffer.allocate(Math.toIntExact(size)).order(ByteOrder.nativeOrder());
  }
}
