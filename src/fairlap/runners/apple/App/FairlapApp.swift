import FairlapKit
import SwiftUI
import UIKit

private let leaving = NotificationCenter.default.publisher(for: UIApplication.didEnterBackgroundNotification)

@main
struct FairlapApp: App {
  private let host = HostLaunch()

  init() {
    guard let host else { return }
    inForeground { exit(host.serve(in: URL.cachesDirectory.appending(path: "fairlap"), text: makeTextGenerator())) }
  }

  var body: some Scene {
    WindowGroup {
      Group {
        if host == nil {
          ModelList()
        } else {
          // Nothing moves on this screen, since drawing would take time from the model.
          Text("Measuring for your Mac").onReceive(leaving) { _ in _exit(HostLaunch.leftTheScreen) }
        }
      }
      .onAppear { UIApplication.shared.isIdleTimerDisabled = true }
    }
  }
}

/// At the priority of work that a user waits for. The runtime's threads inherit it.
private func inForeground(_ work: @escaping () -> Void) {
  let thread = Thread { work() }
  thread.qualityOfService = .userInitiated
  thread.stackSize = 8 << 20
  thread.start()
}

struct ModelList: View {
  @State private var models = Model.all(in: .documentsDirectory)

  var body: some View {
    NavigationStack {
      List(models, id: \.self) { model in
        NavigationLink(model.name) { ModelScreen(model: model) }
      }
      .overlay {
        if models.isEmpty { Text("Copy .pte files to Fairlap in Finder or Files, then pull down.").padding() }
      }
      .refreshable { models = Model.all(in: .documentsDirectory) }
      .navigationTitle("Models")
    }
  }
}

struct ModelScreen: View {
  let model: Model
  @State private var prompt = "Once upon a time"
  @State private var isRunning = false
  @State private var hasLeft = false
  @State private var outcome: Result<(Figures, URL), Error>?

  var body: some View {
    Form {
      if model.tokenizer != nil { TextField("Prompt", text: $prompt, axis: .vertical) }
      Button(isRunning ? "Running" : "Run") { run() }
      if case .success(let (figures, file))? = outcome {
        ForEach(figures.phone.warnings, id: \.self) { Text($0).foregroundStyle(.orange) }
        ForEach(figures.rows, id: \.self) { LabeledContent($0.title, value: $0.value) }
        if figures.median("peak_memory") == nil { Text("For memory, start the app again and run this model first.") }
        ShareLink("Share the result", item: file)
      }
      if case .failure(let error)? = outcome { Text(String(describing: error)).foregroundStyle(.red) }
      if hasLeft { Text("The app left the screen, so that run doesn't count.").foregroundStyle(.red) }
    }
    .disabled(isRunning)
    .navigationBarBackButtonHidden(isRunning)  // Two models at once would slow each other.
    .navigationTitle(model.name)
    .onReceive(leaving) { _ in hasLeft = hasLeft || isRunning }
  }

  private func run() {
    isRunning = true
    hasLeft = false
    outcome = nil
    inForeground { [model, prompt] in
      let found = Result { () throws -> (Figures, URL) in
        let figures = try Bench(model, text: makeTextGenerator()).measure(prompt: prompt)
        return (figures, try figures.write(in: .temporaryDirectory))
      }
      DispatchQueue.main.async {
        outcome = hasLeft ? nil : found
        isRunning = false
      }
    }
  }
}
