import Foundation

/// One run in the app, by the catalog's metrics. As JSON, it is the file that `fairlap import` reads.
public struct Figures: Codable {
  public var fairlapApp = 1  // The version of this format.
  public let model: String
  public let executorch: String
  public let threads: Int
  public let phone: Phone
  public let samples: [String: [Double]]

  public struct Row: Hashable {
    public let title: String
    public let value: String
  }

  private static let times = ["ns", "µs", "ms", "s"], sizes = ["B", "kB", "MB", "GB"]
  private static let metrics: [(name: String, title: String, words: (Double) -> String)] = [
    ("latency", "Latency", { scaled($0, times) }),
    ("first_inference", "First inference", { scaled($0, times) }),
    ("time_to_first_token", "Time to first token", { scaled($0, times) }),
    ("prefill_rate", "Prefill rate", { threeDigits($0) + "/s" }),
    ("decode_rate", "Decode rate", { threeDigits($0) + "/s" }),
    ("prompt_tokens", "Prompt tokens", { String(Int($0)) }),
    ("decoded_tokens", "Decoded tokens", { String(Int($0)) }),
    ("load_time", "Load time", { scaled($0, times) }),
    ("peak_memory", "Peak memory", { scaled($0, sizes) }),
    ("model_memory", "Model memory", { scaled($0, sizes) }),
  ]

  public func median(_ metric: String) -> Double? {
    guard let sorted = samples[metric]?.sorted(), !sorted.isEmpty else { return nil }
    return (sorted[sorted.count / 2] + sorted[(sorted.count - 1) / 2]) / 2
  }

  /// With the terminal's names and units.
  public var rows: [Row] {
    Self.metrics.compactMap { metric in median(metric.name).map { Row(title: metric.title, value: metric.words($0)) } }
  }

  /// Returns the file, which is named after the model and this moment.
  public func write(in folder: URL) throws -> URL {
    let file = folder.appendingPathComponent("\(model.dropLast(4))-\(Int(Date().timeIntervalSince1970)).json")
    try JSONEncoder().encode(self).write(to: file, options: .atomic)
    return file
  }

  static func scaled(_ value: Double, _ units: [String]) -> String {
    var (value, step) = (value, 0)
    while abs(value) >= 999.5 && step < units.count - 1 { (value, step) = (value / 1000, step + 1) }
    return "\(step == 0 ? String(Int(value.rounded())) : threeDigits(value)) \(units[step])"
  }

  static func threeDigits(_ value: Double) -> String {
    String(format: "%.\([99.95, 9.995, 0.9995].filter { abs(value) < $0 }.count)f", value)
  }
}
