package dev.fairlap;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.function.Function;
import org.pytorch.executorch.ExecuTorchRuntime;
import org.pytorch.executorch.ExecutorchRuntimeException;

/** One launch: answers the commands of docs/protocol.md, from the shell or in the app. */
final class Runner implements AutoCloseable {
  private final Memory memory = new Memory();
  private int threads = ownThreads();
  private Inference inference;
  private Generation generation;

  /** Answers until `quit` or the end of the commands. */
  static void serve(InputStream commands, OutputStream answers, Function<String, Answer> runner) throws IOException {
    BufferedReader lines = new BufferedReader(new InputStreamReader(commands, UTF_8));
    // Without `overhead`: most of it is JNI's, which can't be timed apart from a model.
    Answer answer = new Answer().with("protocol", 1).with("runner", "java")
        .with("abilities", Arrays.asList("run", "trace", "generate", "steady", "pace", "each"));
    while (true) {
      answers.write((answer + "\n").getBytes(UTF_8));
      answers.flush();
      String line = answer.fields.containsKey("done") ? null : lines.readLine();
      if (line == null) return;
      answer = runner.apply(line);
    }
  }

  Answer answer(String line) {
    try {
      return obey(new Command(line));
    } catch (Refusal refusal) {
      return refused(refusal.code, refusal.getMessage());
    } catch (ExecutorchRuntimeException error) {
      // The library logs to logcat and to a buffer, and the reason is only there.
      return refused(nameOf(error.getErrorCode()), error.getMessage() + "\n" + error.getDetailedError());
    } catch (IOException error) {
      return refused("AccessFailed", error.getMessage());
    } catch (OutOfMemoryError error) {
      return refused("MemoryAllocationFailed", "allocating memory");
    } catch (LinkageError error) {
      return refused("BadLibrary", (error.getCause() == null ? error : error.getCause()).toString());
    } catch (RuntimeException error) {
      return refused("Internal", error.toString());
    }
  }

  private Answer obey(Command command) throws IOException, Refusal {
    switch (command.verb) {
      case "setup": return setup(command);
      case "load": return load(command);
      case "input": return loaded(inference).input(command);
      case "run": return loaded(inference).run(command);
      case "each": return loaded(inference).each(command);
      case "trace": return loaded(inference).trace(command);
      case "outputs": return loaded(inference).outputs(command);
      case "construction": return loaded(generation).construction;
      case "count": return loaded(generation).count(command);
      case "generate": return loaded(generation).generate(command);
      case "memory": return memory.read();
      case "steady": return memory.steady();
      case "quit": return new Answer().with("done", true);
      default: throw new Refusal("BadCommand", "unknown command " + command.verb);
    }
  }

  private Answer setup(Command command) throws Refusal {
    if (inference != null || generation != null) throw new Refusal("InvalidState", "setup comes before load");
    long chosen = command.number("threads", Math.min(ownThreads(), command.number("cpus", Long.MAX_VALUE)));
    if (chosen < 1 || chosen > 1024) throw new Refusal("InvalidArgument", "threads must be from 1 to 1024");
    ExecuTorchRuntime.getRuntime(); // Loads the native library, which belongs in neither load time nor model memory.
    if (command.has("text")) {
      // The text runner makes its own thread pool, and doesn't say how large.
      if (command.has("threads")) throw new Refusal("FixedThreads", "");
      return new Answer();
    }
    threads = (int) chosen;
    return new Answer().with("threads", threads);
  }

  /** As the library chooses: about half of a phone's cores are slow ones. */
  private static int ownThreads() {
    return Math.max(1, Runtime.getRuntime().availableProcessors() / 2);
  }

  private Answer load(Command command) throws IOException, Refusal {
    if (inference != null || generation != null) throw new Refusal("InvalidState", "a launch loads one model");
    memory.beforeLoad();
    if (command.has("tokenizer")) {
      generation = new Generation(command);
    } else {
      inference = new Inference(command, threads);
    }
    memory.read(); // Loading can take more than the model then keeps.
    return inference != null ? inference.loaded : generation.loaded;
  }

  private static <T> T loaded(T model) throws Refusal {
    if (model == null) throw new Refusal("InvalidState", "no such model is loaded");
    return model;
  }

  static Answer refused(String code, String message) {
    return new Answer().with("error", code).with("message", String.valueOf(message));
  }

  private static String nameOf(int code) {
    switch (code) {
      case ExecutorchRuntimeException.NOT_SUPPORTED: return "NotSupported";
      case ExecutorchRuntimeException.INVALID_ARGUMENT: return "InvalidArgument";
      case ExecutorchRuntimeException.INVALID_TYPE: return "InvalidType";
      case ExecutorchRuntimeException.OPERATOR_MISSING: return "OperatorMissing";
      case ExecutorchRuntimeException.NOT_FOUND: return "NotFound";
      case ExecutorchRuntimeException.MEMORY_ALLOCATION_FAILED: return "MemoryAllocationFailed";
      case ExecutorchRuntimeException.INVALID_PROGRAM: return "InvalidProgram";
      case ExecutorchRuntimeException.INVALID_EXTERNAL_DATA: return "InvalidExternalData";
      case ExecutorchRuntimeException.DELEGATE_INVALID_COMPATIBILITY: return "DelegateInvalidCompatibility";
      default: return "RunnerFailed";
    }
  }

  @Override
  public void close() {
    if (inference != null) inference.close();
    if (generation != null) generation.close();
  }
}
