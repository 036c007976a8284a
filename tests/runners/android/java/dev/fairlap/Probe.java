package dev.fairlap;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;

/** Lets the Python tests call the runner's classes: a name and a percent-encoded text in, a line of JSON out. */
public final class Probe {
  private Probe() {}

  public static void main(String[] arguments) throws Exception {
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (String line; (line = lines.readLine()) != null; ) {
      try {
        System.out.println(answer(new Command(line)));
      } catch (IllegalArgumentException error) {
        System.out.println(new Answer().with("error", error.getMessage()));
      }
    }
  }

  private static Answer answer(Command command) throws Exception {
    String text = command.text("text");
    Answer answer = new Answer();
    switch (command.verb) {
      case "memory":
        return new Memory().note(text);
      case "held":
        Memory.Held held = Memory.held(new BufferedReader(new java.io.StringReader(text)));
        return answer.with("own", held.own).with("code", held.code);
      case "placed":
        int[] placed = OnnxEngine.placed(java.util.Arrays.asList(text.split("\n")));
        return answer.with("taken", placed[0]).with("operators", placed[1]);
      case "delegated":
        int[] delegated = LiteRtEngine.delegated(text, command);
        return answer.with("taken", delegated[0]).with("operators", delegated[1]);
      case "quantity":
        return answer.with("text", Figures.quantity(Double.parseDouble(text), command.text("unit")));
      case "metrics":
        answer.fields.putAll(GenerationStats.parse(text).metrics());
        return answer;
      case "table":
        java.util.Map<String, Double> metrics = new java.util.HashMap<>();
        for (String name : text.split(",")) metrics.put(name, 1234.0);
        return answer.with("text", Figures.table(metrics));
      default:
        for (Field field : GenerationStats.class.getFields()) {
          if (Modifier.isFinal(field.getModifiers())) {
            answer.with(field.getName(), String.valueOf(field.get(GenerationStats.parse(text))));
          }
        }
        return answer;
    }
  }
}
