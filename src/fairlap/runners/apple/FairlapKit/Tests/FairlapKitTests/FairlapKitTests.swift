import XCTest

@testable import FairlapKit

/// Prints what ExecuTorch's text runner prints: 10 prompt tokens in 200 ms, then 4 more in 500 ms.
final class ScriptedText: TextGenerator {
  var prompts: [String] = []

  func load(model: String, tokenizer: String) throws {}

  func generate(_ prompt: String, count: Int, temperature: Double, onToken: @escaping (String) -> Void) throws {
    if prompt.isEmpty { throw NSError(domain: "text", code: 18) }
    prompts.append(prompt)
    for _ in 1...2 {
      Thread.sleep(forTimeInterval: 0.11)
      onToken("é")
    }
    print(#"PyTorchObserver {"prompt_tokens":1} is what the model wrote"#)
    print(
      #"PyTorchObserver {"prefill_token_per_sec":50,"prompt_tokens":10,"generated_tokens":4,"#
        + #""inference_start_ms":1760000000000,"first_token_ms":1760000000200,"prompt_eval_end_ms":1760000000200,"#
        + #""inference_end_ms":1760000000700,"SCALING_FACTOR_UNITS_PER_SECOND":1000}"#)
  }
}

final class FairlapKitTests: XCTestCase {
  let folder = FileManager.default.temporaryDirectory.appendingPathComponent("a 100% ü \(UUID())")
  let environment = ProcessInfo.processInfo.environment

  override func setUpWithError() throws {
    try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
  }

  override func tearDownWithError() throws { try FileManager.default.removeItem(at: folder) }

  func add(_ names: String..., holding text: String = "") throws {
    for name in names { try Data(text.utf8).write(to: folder.appendingPathComponent(name)) }
  }

  func testARealModelRunsTwiceInOneProcess() throws {
    let source = try XCTUnwrap(environment["FAIRLAP_MODEL"], "FAIRLAP_MODEL names a .pte")
    try Data(contentsOf: URL(fileURLWithPath: source)).write(to: folder.appendingPathComponent("net.pte"))
    Bench.isProcessFresh = true
    for isFirst in [true, false] {
      let figures = try Bench(Model.all(in: folder)[0], text: ScriptedText()).measure(prompt: "", seconds: 0.2)
      XCTAssertEqual(figures.rows.prefix(3).map(\.title), ["Latency", "First inference", "Load time"])
      XCTAssertEqual(figures.samples["first_inference"]?.count, 1)
      XCTAssertGreaterThan(try XCTUnwrap(figures.samples["latency"]?.min()), 0)
      XCTAssertEqual(figures.samples["peak_memory"] != nil, isFirst)
      XCTAssertTrue(isFirst || figures.samples["model_memory"] == nil)
      let file = try figures.write(in: environment["FAIRLAP_RESULTS"].map { URL(fileURLWithPath: $0) } ?? folder)
      XCTAssertEqual(try JSONDecoder().decode(Figures.self, from: Data(contentsOf: file)).samples, figures.samples)
    }
  }

  func testAnEarlierPeakIsNotThisModels() throws {
    try add("chat.pte", "chat.tokenizer.json")
    Bench.isProcessFresh = true
    XCTAssertEqual(Data(repeating: 1, count: 200_000_000).last, 1)
    let figures = try Bench(Model.all(in: folder)[0], text: ScriptedText()).measure(prompt: "a")
    XCTAssertGreaterThan(try XCTUnwrap(figures.median("peak_memory")), 200e6)
    XCTAssertNil(figures.samples["model_memory"])
  }

  func testADamagedModelIsRefused() throws {
    try add("net.pte", holding: String(repeating: "not a model ", count: 20))
    XCTAssertThrowsError(try Bench(Model.all(in: folder)[0], text: ScriptedText())) {
      XCTAssertEqual(($0 as? Refusal)?.error, "InvalidProgram")
    }
  }

  func testModelsAreListedWithTheirCompanions() throws {
    try add("b.PTE", "b.ptd", "a.pte", "a.tokenizer.json", "._a.pte", "notes.txt")
    let models = Model.all(in: folder)
    XCTAssertEqual(models.map(\.name), ["a.pte", "b.PTE"])
    XCTAssertEqual(models.map { $0.tokenizer?.lastPathComponent }, ["a.tokenizer.json", nil])
    XCTAssertEqual(models.map { $0.weights?.lastPathComponent }, [nil, "b.ptd"])
  }

  func testTextHasTheRunnersOwnStatistics() throws {
    try add("chat.pte", "chat.tokenizer.json")
    let text = ScriptedText()
    let bench = try Bench(Model.all(in: folder)[0], text: text)
    XCTAssertEqual(
      try bench.generate("naïve = 100%\n"),
      ["time_to_first_token": 200e6, "prefill_rate": 50, "decode_rate": 8, "prompt_tokens": 10, "decoded_tokens": 4])
    XCTAssertEqual(text.prompts, ["naïve = 100%\n"])
    XCTAssertThrowsError(try bench.generate("")) { XCTAssertEqual(($0 as? Refusal)?.message, "error 18") }
  }

  func testAHostsLaunchEndsAtQuit() throws {
    XCTAssertNil(HostLaunch(environment: [:]))
    let start = FileManager.default.currentDirectoryPath
    defer { _ = FileManager.default.changeCurrentDirectoryPath(start) }
    // Were this old file read, the launch would end before the new one came.
    try add("launch-1-0", holding: "quit\nend\n")
    let sent = expectation(description: "sent")
    DispatchQueue.global().asyncAfter(deadline: .now() + 0.3) {
      try? self.add("sent")
      try? self.add("launch-1-0", holding: "memory\nquit\nend\n")
      sent.fulfill()
    }
    XCTAssertEqual(HostLaunch(environment: ["FAIRLAP_LAUNCH": "launch-1"])?.serve(in: folder, text: ScriptedText()), 0)
    XCTAssertTrue(FileManager.default.fileExists(atPath: "sent"))
    wait(for: [sent], timeout: 5)
  }

  func testQuantitiesHaveThreeDigits() {
    let words = [12, 999.4, 999.6, 12_345, 99_960, 1.5e12, -2500].map { Figures.scaled($0, ["ns", "µs", "ms", "s"]) }
    XCTAssertEqual(words, ["12 ns", "999 ns", "1.00 µs", "12.3 µs", "100 µs", "1500 s", "-2.50 µs"])
  }

  func testADebugBuildSaysSo() {
    var isDebug = false
    assert({ isDebug = true; return true }())  // Only a Debug build evaluates this.
    XCTAssertEqual(Phone.now().warnings.contains { $0.contains("Debug") }, isDebug)
  }
}
