package org.pytorch.executorch;

public class ExecutorchRuntimeException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public static final int NOT_SUPPORTED = 0x10;
  public static final int NOT_IMPLEMENTED = 0x11;
  public static final int INVALID_ARGUMENT = 0x12;
  public static final int INVALID_TYPE = 0x13;
  public static final int OPERATOR_MISSING = 0x14;
  public static final int NOT_FOUND = 0x20;
  public static final int MEMORY_ALLOCATION_FAILED = 0x21;
  public static final int INVALID_PROGRAM = 0x23;
  public static final int INVALID_EXTERNAL_DATA = 0x24;
  public static final int DELEGATE_INVALID_COMPATIBILITY = 0x30;

  private final int errorCode;

  public ExecutorchRuntimeException(int errorCode, String details) {
    super(details);
    this.errorCode = errorCode;
  }

  public final int getErrorCode() { return errorCode; }
  public final String getDetailedError() { return Module.log(); }
}
