package dev.fairlap;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;

import android.content.Intent;
import android.view.View;
import java.io.File;
import java.nio.file.Files;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.annotation.Config;
import org.robolectric.shadows.ShadowLooper;

/** The app's screen under Robolectric. test_android_app.py stages the cases: broken, cleaned, mlp and story. */
@RunWith(RobolectricTestRunner.class)
@Config(sdk = 34, manifest = Config.NONE)
public class ScreenTest {
  private static MainActivity open() {
    return Robolectric.buildActivity(MainActivity.class).setup().get();
  }

  private static MainActivity choose(int place) throws Exception {
    File kept = new File(RuntimeEnvironment.getApplication().getFilesDir(), "cases");
    for (File file : new File(System.getProperty("cases")).listFiles()) {
      StagedCase.keep(kept, Files.readAllLines(file.toPath()));
    }
    MainActivity screen = open();
    assertEquals(3, screen.cases.getCount());
    screen.cases.setSelection(place);
    ShadowLooper.idleMainLooper();
    return screen;
  }

  private static String pressRun(MainActivity screen) throws InterruptedException {
    screen.run.performClick();
    assertFalse(screen.run.isEnabled());
    for (int tries = 0; tries < 3000 && !screen.run.isEnabled(); tries++) {
      Thread.sleep(20);
      ShadowLooper.idleMainLooper();
    }
    assertTrue(screen.run.isEnabled());
    return screen.result.getText().toString().replaceAll(" +", " ");
  }

  @Test
  public void withNothingStagedItSaysHowToStage() {
    MainActivity screen = open();
    assertNull(screen.run);
    assertTrue(screen.result.getText().toString().contains("--device adb"));
  }

  @Test
  public void openedFromTheRecentAppsItWaitsForNoHost() {
    Intent last = new Intent().putExtra("socket", "gone").addFlags(Intent.FLAG_ACTIVITY_LAUNCHED_FROM_HISTORY);
    MainActivity screen = Robolectric.buildActivity(MainActivity.class, last).setup().get();
    assertTrue(screen.result.getText().toString().startsWith("Nothing is staged"));
  }

  @Test
  public void aCaseThatFailsSaysWhy() throws Exception {
    String shown = pressRun(choose(0));
    assertTrue(shown, shown.startsWith("Could not run broken") && shown.contains("InvalidArgument"));
  }

  @Test
  public void aModelRuns() throws Exception {
    StagedCase.processIsFresh = true;
    MainActivity screen = choose(1);
    assertEquals(View.GONE, screen.prompt.getVisibility());
    String shown = pressRun(screen);
    String time = " [\\d.]+ [µm]?s\n";
    assertTrue(shown, shown.matches("Latency" + time + "First inference" + time + "Load time" + time + "Peak memory [\\d.]+ [MG]B\n\n"));
    assertTrue(pressRun(screen).matches("Latency" + time + "First inference" + time + "Load time" + time + "\n"));
  }

  @Test
  public void aTextModelShowsTheTextRunnersOwnFigures() throws Exception {
    MainActivity screen = choose(2);
    assertEquals(View.VISIBLE, screen.prompt.getVisibility());
    assertTrue(pressRun(screen).contains("type a prompt"));
    screen.prompt.setText("1 + 1 = 100%");
    String shown = pressRun(screen);
    String figures = "Time to first token 25.0 ms\nPrefill rate 200/s\nDecode rate 20.0/s\nPrompt tokens 5\nDecoded tokens 63\n";
    assertTrue(shown, shown.startsWith(figures) && shown.contains("né w1 w2 w4"));
  }
}
