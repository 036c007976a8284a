// swift-tools-version:5.9
import PackageDescription

let release = "1.5.0"  // Of ExecuTorch. The host reads this line.

#if os(Linux)
  // ExecuTorch's Swift package is for Apple's systems. Here its wheel serves, for the tests.
  let wheel = Context.environment["EXECUTORCH_WHEEL"] ?? "EXECUTORCH_WHEEL-is-not-set"
  let packages: [Package.Dependency] = []
  let runtime: [Target.Dependency] = []
  let textRunner: [Target.Dependency] = []
  let headers = ["\(wheel)/include", "\(wheel)/include/executorch/runtime/core/portable_type/c10"]
  let compiling: [CXXSetting] = [
    .define("C10_USING_CUSTOM_GENERATED_MACROS"), .unsafeFlags(headers.flatMap { ["-isystem", $0] }),
  ]
  let libraries = ["", "_etdump", "_threadpool", "_backend_xnnpack", "_kernels_optimized"].map { "-lexecutorch\($0)" }
  let linking: [LinkerSetting] = [
    .unsafeFlags(["-L\(wheel)/lib", "-Xlinker", "-rpath=\(wheel)/lib", "-Xlinker", "--no-as-needed"] + libraries)
  ]
#else
  let packages: [Package.Dependency] = [
    .package(url: "https://github.com/pytorch/executorch.git", branch: "swiftpm-\(release)")
  ]
  let runtime: [Target.Dependency] = [
    "executorch", "executorch_dump", "backend_coreml", "backend_xnnpack", "kernels_llm", "kernels_optimized",
    "kernels_quantized", "kernels_torchao",
  ].map { .product(name: $0, package: "executorch") }
  let textRunner: [Target.Dependency] = [.product(name: "executorch_llm", package: "executorch")]
  let compiling: [CXXSetting] = []
  let linking: [LinkerSetting] = []  // The app links with -all_load, so that kernels register themselves.
#endif

let package = Package(
  name: "FairlapKit",
  platforms: [.iOS(.v17), .macOS(.v14)],
  products: [.library(name: "FairlapKit", targets: ["FairlapKit"])],
  dependencies: packages,
  targets: [
    .target(
      name: "FairlapCore", dependencies: runtime,
      cxxSettings: compiling + [.define("FAIRLAP_EXECUTORCH", to: release)], linkerSettings: linking),
    .target(name: "FairlapKit", dependencies: ["FairlapCore"] + textRunner),
    .testTarget(name: "FairlapKitTests", dependencies: ["FairlapKit"]),
  ],
  cxxLanguageStandard: .cxx17
)
