import Foundation

/// A `.pte` file, with the files beside it that are named after it.
public struct Model: Hashable {
  public let file: URL
  public let tokenizer: URL?  // With one, it is run as a text model.
  public let weights: URL?

  public var name: String { file.lastPathComponent }

  public static func all(in folder: URL) -> [Model] {
    let names = Set((try? FileManager.default.contentsOfDirectory(atPath: folder.path)) ?? [])
    return names.sorted().filter { $0.lowercased().hasSuffix(".pte") && !$0.hasPrefix(".") }.map { name in
      func beside(_ endings: String...) -> URL? {
        endings.map { String(name.dropLast(4)) + $0 }.first(where: names.contains).map { folder.appendingPathComponent($0) }
      }
      return Model(
        file: folder.appendingPathComponent(name), tokenizer: beside(".tokenizer.json", ".tokenizer.model"),
        weights: beside(".ptd"))
    }
  }
}
