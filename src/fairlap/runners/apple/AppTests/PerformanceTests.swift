import FairlapKit
import XCTest

/// Measures the model that FAIRLAP_MODEL names in the app's documents, or else the first one there.
final class PerformanceTests: XCTestCase {
  private func chosenModel() throws -> Model {
    let models = Model.all(in: .documentsDirectory)
    try XCTSkipIf(models.isEmpty, "Copy a .pte file to the app's documents.")
    let name = ProcessInfo.processInfo.environment["FAIRLAP_MODEL"] ?? models[0].name
    return try XCTUnwrap(models.first { $0.name == name }, "The app's documents have no \(name).")
  }

  func testModel() throws {
    let model = try chosenModel()
    let metric = CoreMetric()
    measure(metrics: [metric, XCTMemoryMetric()]) {
      do { metric.figures = try self.figures(of: model) } catch { XCTFail("\(model.name): \(error)") }
    }
    for warning in Phone.now().warnings { XCTContext.runActivity(named: warning) { _ in } }
  }

  private func figures(of model: Model) throws -> Figures {
    try Bench(model, text: makeTextGenerator()).measure(prompt: "Once upon a time", seconds: 1)
  }
}

/// Hands the core's own figures to Xcode, whose clock would also count the work around the model.
private final class CoreMetric: NSObject, XCTMetric {
  private static let units: [String: (symbol: String, scale: Double)] = [
    "latency": ("ms", 1e-6), "first_inference": ("ms", 1e-6), "load_time": ("ms", 1e-6),
    "time_to_first_token": ("ms", 1e-6), "prefill_rate": ("t/s", 1), "decode_rate": ("t/s", 1),
  ]
  var figures: Figures?

  func copy(with zone: NSZone? = nil) -> Any { self }

  func reportMeasurements(from start: XCTPerformanceMeasurementTimestamp, to end: XCTPerformanceMeasurementTimestamp)
    throws -> [XCTPerformanceMeasurement]
  {
    Self.units.keys.sorted().compactMap { name -> XCTPerformanceMeasurement? in
      guard let unit = Self.units[name], let value = figures?.median(name) else { return nil }
      return XCTPerformanceMeasurement(
        identifier: "dev.fairlap.\(name)", displayName: name, doubleValue: value * unit.scale, unitSymbol: unit.symbol,
        polarity: unit.symbol == "t/s" ? .prefersLarger : .prefersSmaller)
    }
  }
}
