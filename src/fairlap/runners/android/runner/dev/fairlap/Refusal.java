package dev.fairlap;

/** A command that can't be carried out. It becomes the answer, and the runner stays alive. */
final class Refusal extends Exception {
  private static final long serialVersionUID = 1;

  final String code;

  Refusal(String code, String message) {
    super(message);
    this.code = code;
  }
}
