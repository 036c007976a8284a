import Foundation

/// A loaded model, for a run with no host. Every time here is read from the core's answers.
public final class Bench {
  // A process has one peak, and a later model reuses what an earlier one freed. So only the first has memory figures.
  static var isProcessFresh = true
  private let isFirst = Bench.isProcessFresh
  private var loadTime = 0.0
  private let model: Model
  private let session: Session
  private let threads: Int
  private let before: Memory
  private let prefix = FileManager.default.temporaryDirectory.appendingPathComponent(UUID().uuidString).path
  private var inputs: [Examples.Input] = []

  private struct Accepted: Decodable {}
  private struct Ready: Decodable { let threads: Int }
  private struct Timed: Decodable { let time: Double }
  private struct Samples: Decodable { let samples: [Double] }
  private struct Memory: Decodable { let current, peak: Double }
  private struct Generated: Decodable {
    let stats: [String: Double]
    let times: [Double]
  }
  private struct Examples: Decodable {
    struct Input: Decodable {
      let index: Int
      let shape: [Int]
    }
    let inputs: [Input]
  }

  public init(_ model: Model, text: TextGenerator) throws {
    Bench.isProcessFresh = false
    self.model = model
    session = Session(text: model.tokenizer == nil ? nil : text)
    threads = (try session.ask("setup") as Ready).threads
    before = try session.ask("memory")
    var fields: [(String, Any)] = [("model", model.file.path), ("method", "forward")]
    if let tokenizer = model.tokenizer {
      fields.append(("tokenizer", tokenizer.path))
    } else {
      inputs = (try session.ask("examples", fields + [("prefix", prefix)]) as Examples).inputs
    }
    if let weights = model.weights { fields.append(("weights", weights.path)) }
    loadTime = (try session.ask("load", fields) as Timed).time
    for input in inputs {
      let shape = input.shape.map(String.init).joined(separator: ",")
      let _: Accepted = try session.ask(
        "input", [("index", input.index), ("shape", shape), ("file", "\(prefix)\(input.index)")])
    }
  }

  deinit {
    for input in inputs { try? FileManager.default.removeItem(atPath: "\(prefix)\(input.index)") }
  }

  /// The ns of each inference: at least one, and as many as fit.
  func infer(seconds: Double) throws -> [Double] {
    (try session.ask("run", [("count", 10_000), ("duration", Int(seconds * 1e9))]) as Samples).samples
  }

  /// One generation's metrics, as the host's `formats/text_stats.py` defines them.
  func generate(_ prompt: String, tokens: Int = 64) throws -> [String: Double] {
    let generated: Generated = try session.ask("generate", [("prompt", prompt), ("tokens", tokens), ("temperature", 0)])
    let stats = generated.stats
    let tick = 1e9 / (stats["SCALING_FACTOR_UNITS_PER_SECOND"] ?? 1000)
    let first = generated.times.first ?? 0
    // The runner's stamps are too coarse for a span of under 100 ticks.
    func span(_ start: String, _ end: String, _ finer: Double) -> Double {
      finer < 100 * tick ? finer : ((stats[end] ?? 0) - (stats[start] ?? 0)) * tick
    }
    let (read, decoded) = (stats["prompt_tokens"] ?? 0, stats["generated_tokens"] ?? 0)
    let prefill = span("inference_start_ms", "prompt_eval_end_ms", first)
    let decode = span("prompt_eval_end_ms", "inference_end_ms", (generated.times.last ?? 0) - first)
    return [
      "time_to_first_token": span("inference_start_ms", "first_token_ms", first),
      "prefill_rate": read * 1e9 / prefill, "decode_rate": decoded * 1e9 / decode,
      "prompt_tokens": read, "decoded_tokens": decoded,
    ].filter { $0.value > 0 && $0.value.isFinite }
  }

  /// What the Run button does, once the model is loaded.
  public func measure(prompt: String, seconds: Double = 3) throws -> Figures {
    var samples = ["load_time": [loadTime]]
    if model.tokenizer == nil {
      samples["first_inference"] = try infer(seconds: 0)
      _ = try infer(seconds: seconds / 6)
      samples["latency"] = try infer(seconds: seconds)
    } else {
      _ = try generate(prompt, tokens: 8)
      for _ in 1...3 {
        for (name, value) in try generate(prompt) { samples[name, default: []].append(value) }
      }
    }
    let after: Memory = try session.ask("memory")
    if isFirst { samples["peak_memory"] = [after.peak] }
    // A peak that hasn't risen is that of the app's own start.
    if isFirst && after.peak > before.peak { samples["model_memory"] = [after.peak - before.current] }
    return Figures(model: model.name, executorch: Session.executorch, threads: threads, phone: .now(), samples: samples)
  }
}
