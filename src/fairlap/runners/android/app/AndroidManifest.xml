<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" xmlns:tools="http://schemas.android.com/tools">
  <!-- ONNX Runtime's library brings these, and the provider below, to report each session to its maker. -->
  <uses-permission android:name="android.permission.INTERNET" tools:node="remove" />
  <uses-permission android:name="android.permission.ACCESS_NETWORK_STATE" tools:node="remove" />
  <application
      android:label="fairlap"
      android:allowBackup="false"
      android:largeHeap="true"
      android:theme="@android:style/Theme.DeviceDefault">
    <provider
        android:name="ai.onnxruntime.TelemetryInitializer"
        android:authorities="dev.fairlap.onnxruntime_telemetry_initializer"
        tools:node="remove" />
    <!-- From Android 12 on, an app sees the GPU's driver only if it names it. -->
    <uses-native-library android:name="libOpenCL.so" android:required="false" />
    <activity
        android:name="dev.fairlap.MainActivity"
        android:configChanges="orientation|screenSize|screenLayout|keyboardHidden|uiMode"
        android:exported="true">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>
  </application>
</manifest>
