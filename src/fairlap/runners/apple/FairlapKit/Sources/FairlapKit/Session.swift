// Hidden from importers, so that the app's tests need only this module.
@_implementationOnly import FairlapCore
import Foundation

/// A command that the core refused.
public struct Refusal: Error, Decodable, CustomStringConvertible {
  public let error: String
  public let message: String

  public var description: String {
    switch error {
    case "BackendMissing": return "The app has no backend \(message). It has XNNPACK and Core ML."
    case "OperatorMissing": return "The app lacks a kernel that the model needs. Add its library to Package.swift."
    case "TextNotLoaded": return "The text runner can't load this model with this tokenizer (\(message))."
    case "NotGenerated": return "The prompt is empty or too long, or the tokenizer is another model's (\(message))."
    default: return "The runtime refused (\(error): \(message))."
    }
  }
}

/// One model in the native runner, which holds the clock. docs/protocol.md defines the commands.
final class Session {
  private let core: OpaquePointer
  private let text: Lent?

  private final class Lent {
    let generator: TextGenerator
    init(_ generator: TextGenerator) { self.generator = generator }

    static func generator(_ context: UnsafeMutableRawPointer?) -> TextGenerator {
      Unmanaged<Lent>.fromOpaque(context!).takeUnretainedValue().generator
    }

    static func code(of work: () throws -> Void) -> Int32 {
      do { try work() } catch { return (error as NSError).code == 0 ? -1 : Int32(clamping: (error as NSError).code) }
      return 0
    }
  }

  init(text generator: TextGenerator? = nil) {
    text = generator.map(Lent.init)
    guard let text else {
      core = fairlap_open(nil)
      return
    }
    var runner = FairlapTextRunner(
      context: Unmanaged.passUnretained(text).toOpaque(),
      load: { context, model, tokenizer in
        Lent.code { try Lent.generator(context).load(model: String(cString: model!), tokenizer: String(cString: tokenizer!)) }
      },
      generate: { context, prompt, count, temperature, tokens in
        Lent.code {
          try Lent.generator(context).generate(String(cString: prompt!), count: Int(count), temperature: temperature) {
            fairlap_add_token(tokens, $0)
          }
        }
      })
    core = fairlap_open(&runner)
  }

  deinit { fairlap_close(core) }

  func ask<Answer: Decodable>(_ verb: String, _ fields: [(String, Any)] = []) throws -> Answer {
    let words = fields.map { "\($0.0)=\("\($0.1)".addingPercentEncoding(withAllowedCharacters: .alphanumerics)!)" }
    let answer = String(cString: fairlap_answer(core, ([verb] + words).joined(separator: " ")))
    if answer.hasPrefix(#"{"error""#) { throw try JSONDecoder().decode(Refusal.self, from: Data(answer.utf8)) }
    return try JSONDecoder().decode(Answer.self, from: Data(answer.utf8))
  }

  func serve(_ launch: String, in folder: URL) -> Int32 {
    fairlap_serve(core, folder.path, launch) { strdup(Phone.now().json) }
  }

  static var executorch: String { String(cString: fairlap_executorch()) }
}

/// A launch that `fairlap --device ios` started.
public struct HostLaunch {
  public static let leftTheScreen: Int32 = 72

  private let name: String
  private let isText: Bool

  public init?(environment: [String: String] = ProcessInfo.processInfo.environment) {
    guard let name = environment["FAIRLAP_LAUNCH"] else { return nil }
    self.name = name
    isText = environment["FAIRLAP_TEXT"] != nil
  }

  /// Returns the exit code, once the host has said `quit`.
  public func serve(in folder: URL, text: TextGenerator) -> Int32 {
    let session = Session(text: isText ? text : nil)
    return withExtendedLifetime(session) { session.serve(name, in: folder) }
  }
}
