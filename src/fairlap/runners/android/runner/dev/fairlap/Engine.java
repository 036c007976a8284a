package dev.fairlap;

import java.io.File;
import java.util.List;

/**
 * A runtime with at most one model. `Inference` holds the clock around it. Each lies in the folder of its runtime,
 * so that a runner is built on that runtime's library alone. Its methods throw what the library throws.
 */
interface Engine {
  /** Returns the engine that `setup` names, such as LiteRtEngine for LiteRt. */
  static Engine named(String name) throws Refusal {
    try {
      return (Engine) Class.forName("dev.fairlap." + name + "Engine").getDeclaredConstructor().newInstance();
    } catch (ReflectiveOperationException error) {
      throw new Refusal("BadCommand", "this runner has no engine " + name);
    }
  }

  /** About half of a phone's cores are slow ones. */
  default int ownThreads() {
    return Math.max(1, Runtime.getRuntime().availableProcessors() / 2);
  }

  /** Does what a process does once, whatever the model, so that none of it counts as the model's. */
  void start(int threads, String accelerator) throws Exception;

  /** Does what has to wait for `load`, and yet belongs in neither load time nor model memory. */
  default void prepare(Command load) throws Exception {}

  void load(Command load) throws Exception;

  /** Adds to the answer to `load`, once the clock has stopped. */
  default void describe(Command load, Answer loaded) throws Exception {}

  void setInput(int index, Input input) throws Exception;

  /** Runs the set inputs once. After it, the outputs are there for the CPU to read. */
  void infer() throws Exception;

  /** Returns the last outputs, with null for one that isn't numbers. */
  List<Output> outputs() throws Exception;

  /** Puts back the variables of a model that was loaded with `fresh_state`. */
  default void resetState() throws Exception {}

  /** Returns how many operators the accelerator took, and how many there are. It may load and run the model again. */
  default int[] placement() throws Exception {
    throw new Refusal("NotInJava", "finding where operators run");
  }

  /** Drops the events that a tracer has gathered, where they would pile up in memory. */
  default void dropTrace() {}

  default void writeTrace(File file) throws Exception {
    throw new Refusal("NoTracer", "the library has no profiler");
  }

  default TextModel loadText(Command load) throws Exception {
    throw new Refusal("NotInJava", "generating text");
  }

  /** Returns the refusal for an error of the library's own, or null for any other. */
  Refusal refusalFor(Exception error);

  void close() throws Exception;
}
