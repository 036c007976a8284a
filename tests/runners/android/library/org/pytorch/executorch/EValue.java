package org.pytorch.executorch;

public final class EValue {
  private final Object value;

  private EValue(Object value) { this.value = value; }

  public static EValue from(Tensor value) { return new EValue(value); }
  public static EValue from(long value) { return new EValue(value); }
  public static EValue from(double value) { return new EValue(value); }
  public static EValue from(boolean value) { return new EValue(value); }

  public boolean isTensor() { return value instanceof Tensor; }
  public boolean isInt() { return value instanceof Long; }
  public boolean isDouble() { return value instanceof Double; }
  public boolean isBool() { return value instanceof Boolean; }

  public Tensor toTensor() { return (Tensor) value; }
  public long toInt() { return (Long) value; }
  public double toDouble() { return (Double) value; }
  public boolean toBool() { return (Boolean) value; }
}
