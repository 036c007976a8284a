package dev.fairlap;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.pytorch.executorch.EValue;
import org.pytorch.executorch.Tensor;

/** Values on their way between bytes and ExecuTorch's library. */
final class Tensors {
  private Tensors() {}

  /** Returns a tensor that uses the input's bytes in place. */
  static Tensor over(Input input) throws Refusal {
    ByteBuffer bytes = input.bytes;
    switch (input.dtype) {
      case "uint8": return Tensor.fromBlobUnsigned(bytes, input.shape);
      case "int8": return Tensor.fromBlob(bytes, input.shape);
      case "float16": return Tensor.fromBlob(bytes.asShortBuffer(), input.shape);
      case "int32": return Tensor.fromBlob(bytes.asIntBuffer(), input.shape);
      case "float32": return Tensor.fromBlob(bytes.asFloatBuffer(), input.shape);
      case "int64": return Tensor.fromBlob(bytes.asLongBuffer(), input.shape);
      case "float64": return Tensor.fromBlob(bytes.asDoubleBuffer(), input.shape);
      default: throw new Refusal("NotInJava", "a tensor of " + input.dtype);
    }
  }

  /** Returns a value as an output, or null where it isn't numbers. */
  static Output outputOf(EValue value) throws Refusal {
    if (value.isTensor()) return new Output(value.toTensor().shape(), bytesOf(value.toTensor()));
    if (value.isInt()) return scalar("int64", room(8).putLong(value.toInt()));
    if (value.isDouble()) return scalar("float64", room(8).putDouble(value.toDouble()));
    return value.isBool() ? scalar("bool", room(1).put((byte) (value.toBool() ? 1 : 0))) : null;
  }

  private static Output scalar(String dtype, ByteBuffer bytes) {
    return new Output(new long[0], bytes).with("dtype", dtype);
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
