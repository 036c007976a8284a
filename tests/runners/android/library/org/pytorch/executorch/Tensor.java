package org.pytorch.executorch;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;

/** As in the library, a tensor is a view of a direct buffer, and an output's bytes are the method's own. */
public abstract class Tensor {
  Buffer data;
  long[] shape;
  int code;

  static Tensor of(Buffer data, long[] shape, int code) {
    Tensor tensor = new Tensor() {};
    tensor.data = data;
    tensor.shape = shape;
    tensor.code = code;
    return tensor;
  }

  private static Tensor checked(Buffer data, ByteOrder order, long[] shape, DType dtype) {
    if (!data.isDirect() || order != ByteOrder.nativeOrder() || data.capacity() != numel(shape)) {
      throw new IllegalArgumentException("the buffer doesn't fit the tensor");
    }
    return of(data, shape, dtype.ordinal());
  }

  public static Tensor fromBlobUnsigned(ByteBuffer data, long[] shape) { return checked(data, data.order(), shape, DType.UINT8); }
  public static Tensor fromBlob(ByteBuffer data, long[] shape) { return checked(data, data.order(), shape, DType.INT8); }
  public static Tensor fromBlob(ShortBuffer data, long[] shape) { return checked(data, data.order(), shape, DType.HALF); }
  public static Tensor fromBlob(IntBuffer data, long[] shape) { return checked(data, data.order(), shape, DType.INT32); }
  public static Tensor fromBlob(FloatBuffer data, long[] shape) { return checked(data, data.order(), shape, DType.FLOAT); }
  public static Tensor fromBlob(LongBuffer data, long[] shape) { return checked(data, data.order(), shape, DType.INT64); }
  public static Tensor fromBlob(DoubleBuffer data, long[] shape) { return checked(data, data.order(), shape, DType.DOUBLE); }

  public static long numel(long[] shape) { return Arrays.stream(shape).reduce(1, (a, b) -> a * b); }
  public final long numel() { return numel(shape); }
  public final long[] shape() { return shape.clone(); }
  public DType dtype() { return DType.values()[code]; }

  public void copyDataIntoUnsigned(ByteBuffer to) { to.put(bytes(DType.UINT8)); }
  public void copyDataInto(ByteBuffer to) { to.put(bytes(DType.INT8)); }
  public void copyDataInto(ShortBuffer to) { to.put(bytes(DType.HALF).asShortBuffer()); }
  public void copyDataInto(IntBuffer to) { to.put(bytes(DType.INT32).asIntBuffer()); }
  public void copyDataInto(FloatBuffer to) { to.put(bytes(DType.FLOAT).asFloatBuffer()); }
  public void copyDataInto(LongBuffer to) { to.put(bytes(DType.INT64).asLongBuffer()); }
  public void copyDataInto(DoubleBuffer to) { to.put(bytes(DType.DOUBLE).asDoubleBuffer()); }

  private ByteBuffer bytes(DType wanted) {
    if (dtype() != wanted) throw new IllegalStateException("the tensor is " + dtype());
    return ((ByteBuffer) data).duplicate().order(ByteOrder.nativeOrder());
  }
}
