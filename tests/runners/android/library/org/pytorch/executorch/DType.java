package org.pytorch.executorch;

/** In the order of the runtime's own codes. */
public enum DType {
  UINT8, INT8, INT16, INT32, INT64, HALF, FLOAT, DOUBLE, COMPLEX_HALF, COMPLEX_FLOAT, COMPLEX_DOUBLE, BOOL
}
