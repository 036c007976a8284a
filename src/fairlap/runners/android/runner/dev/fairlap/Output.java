package dev.fairlap;

import java.nio.ByteBuffer;

/** An output's bytes as they lie in memory, and what `outputs` says of it. */
final class Output {
  final long[] shape;
  final ByteBuffer bytes;
  final Answer described;

  Output(long[] shape, ByteBuffer bytes) {
    this.shape = shape;
    this.bytes = bytes;
    described = new Answer().with("shape", shape);
  }

  Output with(String key, Object value) {
    described.with(key, value);
    return this;
  }
}
