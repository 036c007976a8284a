/// A text runner that, like ExecuTorch's, prints a `PyTorchObserver` line after each generation.
public protocol TextGenerator: AnyObject {
  func load(model: String, tokenizer: String) throws

  /// Starts from an empty context.
  func generate(_ prompt: String, count: Int, temperature: Double, onToken: @escaping (String) -> Void) throws
}

#if canImport(Darwin)
  @_implementationOnly import ExecuTorchLLM

  public func makeTextGenerator() -> TextGenerator { ExecuTorchText() }

  private final class ExecuTorchText: TextGenerator {
    private var runner: TextRunner?

    func load(model: String, tokenizer: String) throws {
      runner = TextRunner(modelPath: model, tokenizerPath: tokenizer, specialTokens: [])
      try runner?.load()
    }

    func generate(_ prompt: String, count: Int, temperature: Double, onToken: @escaping (String) -> Void) throws {
      let config = Config {
        $0.isEchoEnabled = false
        $0.maximumNewTokens = count
        $0.temperature = temperature
      }
      runner?.reset()
      try runner?.generate(prompt, config, tokenCallback: onToken)
    }
  }
#endif
