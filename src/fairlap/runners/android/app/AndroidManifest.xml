<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
  <application
      android:label="fairlap"
      android:allowBackup="false"
      android:largeHeap="true"
      android:theme="@android:style/Theme.DeviceDefault">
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
