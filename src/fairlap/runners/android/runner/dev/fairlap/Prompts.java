package dev.fairlap;

import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Makes a prompt of an exact length in few tries, because Java can count tokens only by running the model on them. */
final class Prompts {
  // It stops in the middle of a story, so that a model has something to go on with and no reason to end.
  private static final String[] WORDS = (
      "The train was late again, so Ines walked along the canal to the mill where her brother kept his bees. It had "
          + "been a dry year, and the water stood low between the banks. On the way she met a man with a ladder, who "
          + "asked her for the time and then told her that the old bridge would be closed until the spring. She "
          + "thanked him and took the path through the orchard, and as she went she thought of what she would say.")
      .split(" ");
  private static final String[] FILLERS = {" the", " a", ".", "a"};

  interface Counter {
    /** More than any number of tokens, for a text that the model has no room for. */
    long count(String text) throws Refusal;
  }

  private Prompts() {}

  static String exact(Counter counter, long tokens) throws Refusal {
    int words = 0;
    long length = 0;
    for (long step = Math.min(8, tokens); step > 0; ) {
      long longer = counter.count(passage(words + (int) step));
      if (longer > tokens || longer <= length) {
        step /= 2;
      } else {
        words += (int) step;
        length = longer;
        step = (tokens - length) * words * 9 / (length * 10); // Aims a little short.
      }
    }
    String prompt = passage(words);
    for (String filler : FILLERS) {
      while (length < tokens) {
        long longer = counter.count(prompt + filler);
        if (longer > tokens || longer <= length) break;
        prompt += filler;
        length = longer;
      }
    }
    if (length != tokens) throw new Refusal("NoExactPrompt", Long.toString(tokens));
    return prompt;
  }

  private static String passage(int words) {
    return IntStream.range(0, words).mapToObj(i -> WORDS[i % WORDS.length]).collect(Collectors.joining(" "));
  }
}
