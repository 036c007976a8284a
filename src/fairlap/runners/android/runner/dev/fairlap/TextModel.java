package dev.fairlap;

import java.io.IOException;

/** A loaded language model. Each method returns the answer to a command of docs/protocol.md. */
interface TextModel {
  Answer loaded();

  Answer construction();

  Answer count(Command command) throws Refusal;

  Answer generate(Command command) throws IOException, Refusal;

  void close();
}
