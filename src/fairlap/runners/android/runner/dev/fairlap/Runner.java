package dev.fairlap;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.function.Function;

/** One launch: answers the commands of docs/protocol.md, from the shell or in the app. */
final class Runner implements AutoCloseable {
  private static final String CPU = "cpu";

  private final Memory memory = new Memory();
  private Engine engine;
  private boolean started;
  private int threads;
  private String accelerator;
  private Inference inference;
  private TextModel text;

  /** Answers until `quit` or the end of the commands. */
  static void serve(InputStream commands, OutputStream answers, Function<String, Answer> runner) throws IOException {
    BufferedReader lines = new BufferedReader(new InputStreamReader(commands, UTF_8));
    // Without `overhead`: most of it is JNI's, which can't be timed apart from a model.
    Answer answer = new Answer().with("protocol", 1).with("runner", "java")
        .with("abilities", Arrays.asList("run", "trace", "generate", "steady", "pace", "each", "placement"));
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
    } catch (IOException error) {
      return refused("AccessFailed", error.getMessage());
    } catch (OutOfMemoryError error) {
      return refused("MemoryAllocationFailed", "allocating memory");
    } catch (LinkageError error) {
      return refused("BadLibrary", withCauses(error));
    } catch (Exception error) {
      Refusal refusal = started ? engine.refusalFor(error) : null;
      return refusal == null ? refused("Internal", withCauses(error)) : refused(refusal.code, refusal.getMessage());
    }
  }

  private Answer obey(Command command) throws Exception {
    switch (command.verb) {
      case "setup": return setup(command);
      case "load": return load(command);
      case "input": return loaded(inference).input(command);
      case "run": return loaded(inference).run(command);
      case "each": return loaded(inference).each(command);
      case "trace": return loaded(inference).trace(command);
      case "outputs": return loaded(inference).outputs(command);
      case "placement": return CPU.equals(accelerator) ? new Answer() : loaded(inference).placement(accelerator);
      case "construction": return loaded(text).construction();
      case "count": return loaded(text).count(command);
      case "generate": return loaded(text).generate(command);
      case "memory": return memory.read();
      case "steady": return memory.steady();
      case "quit": return new Answer().with("done", true);
      default: throw new Refusal("BadCommand", "unknown command " + command.verb);
    }
  }

  private Answer setup(Command command) throws Exception {
    if (inference != null || text != null) throw new Refusal("InvalidState", "setup comes before load");
    started = false;
    engine = Engine.named(command.text("engine"));
    long chosen = command.number("threads", Math.min(engine.ownThreads(), command.number("cpus", Long.MAX_VALUE)));
    if (chosen < 1 || chosen > 1024) throw new Refusal("InvalidArgument", "threads must be from 1 to 1024");
    // A text runner makes its own thread pool as it loads. Zero accepts whatever size it chooses.
    threads = command.has("text") && !command.has("threads") ? 0 : (int) chosen;
    accelerator = command.has("accelerator") ? command.text("accelerator") : CPU;
    engine.start(threads, accelerator);
    started = true;
    return threads == 0 ? new Answer() : new Answer().with("threads", threads);
  }

  private Answer load(Command command) throws Exception {
    if (inference != null || text != null) throw new Refusal("InvalidState", "a launch loads one model");
    if (!started) throw new Refusal("InvalidState", "setup comes before load");
    if (command.has("tokenizer")) {
      memory.beforeLoad();
      text = engine.loadText(command);
    } else {
      engine.prepare(command);
      memory.beforeLoad();
      inference = new Inference(engine, command, threads);
    }
    memory.read(); // Loading can take more than the model then keeps.
    return inference != null ? inference.loaded : text.loaded();
  }

  private static <T> T loaded(T model) throws Refusal {
    if (model == null) throw new Refusal("InvalidState", "no such model is loaded");
    return model;
  }

  static Answer refused(String code, String message) {
    return new Answer().with("error", code).with("message", String.valueOf(message));
  }

  /** Some libraries put the linker's reason in the error, and some in its cause. */
  private static String withCauses(Throwable error) {
    return (error + (error.getCause() == null ? "" : ": " + withCauses(error.getCause()))).replaceAll("\\s+", " ");
  }

  @Override
  public void close() throws Refusal {
    try {
      if (text != null) text.close();
      if (engine != null) engine.close();
    } catch (Exception error) {
      throw new Refusal("Internal", withCauses(error));
    }
  }
}
