<!-- What the android tests take from Maven. scripts/tools/android fetches it. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>fairlap</groupId>
  <artifactId>android-tests</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>com.android.tools</groupId><artifactId>r8</artifactId><version>9.4.34</version></dependency>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency>
    <dependency><groupId>org.robolectric</groupId><artifactId>robolectric</artifactId><version>4.16.1</version></dependency>
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>android-all</artifactId>
      <version>14-robolectric-10818077</version>
    </dependency>
  </dependencies>
</project>
