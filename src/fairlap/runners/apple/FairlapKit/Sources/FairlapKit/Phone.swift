import Foundation

#if os(iOS)
  import UIKit
#endif

/// The device and the build, at one moment. The host's `formats/apple.py` reads it.
public struct Phone: Codable {
  public var model: String
  public var release: String
  public var cpus: Int
  public var memory: UInt64
  public var simulator = false
  public var debug = false
  public var thermalStatus: Int?
  public var lowPower = false
  public var battery: Double?
  public var onBattery: Bool?

  public static func now() -> Phone {
    let process = ProcessInfo.processInfo
    let version = process.operatingSystemVersion
    let patch = version.patchVersion > 0 ? ".\(version.patchVersion)" : ""
    var system = utsname()
    uname(&system)
    var phone = Phone(
      model: withUnsafeBytes(of: system.machine) { String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self) },
      release: "\(version.majorVersion).\(version.minorVersion)\(patch)",
      cpus: process.activeProcessorCount, memory: process.physicalMemory)
    #if targetEnvironment(simulator)
      phone.simulator = true
    #endif
    #if DEBUG
      phone.debug = true
    #endif
    #if canImport(Darwin)
      phone.thermalStatus = process.thermalState.rawValue
      phone.lowPower = process.isLowPowerModeEnabled
    #endif
    #if os(iOS)
      let read = { () -> (UIDevice.BatteryState, Float) in
        UIDevice.current.isBatteryMonitoringEnabled = true
        return (UIDevice.current.batteryState, UIDevice.current.batteryLevel)
      }
      let (state, level) = Thread.isMainThread ? read() : DispatchQueue.main.sync(execute: read)
      if state != .unknown && level >= 0 {
        phone.battery = Double(level)
        phone.onBattery = state == .unplugged
      }
    #endif
    return phone
  }

  /// Why figures from it shouldn't be taken for a phone's at its best.
  public var warnings: [String] {
    [
      (debug, "This is a Debug build. Choose Release in the scheme."),
      (simulator, "This is a simulator: its times say nothing about a phone's."),
      ((thermalStatus ?? 0) > 0, "The phone was hot, and may have held its CPU back."),
      (lowPower, "Low Power Mode holds the CPU back."),
    ].filter { $0.0 }.map { $0.1 }
  }

  var json: String { String(decoding: try! JSONEncoder().encode(self), as: UTF8.self) }
}
