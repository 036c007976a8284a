package dev.fairlap;

import android.app.Activity;
import android.content.Intent;
import android.graphics.Typeface;
import android.os.Bundle;
import android.view.View;
import android.view.WindowManager;
import android.widget.AdapterView;
import android.widget.ArrayAdapter;
import android.widget.Button;
import android.widget.EditText;
import android.widget.LinearLayout;
import android.widget.ScrollView;
import android.widget.Spinner;
import android.widget.TextView;
import java.io.File;
import java.io.IOException;
import java.util.List;

/** The app's one screen. It times nothing, and draws nothing while the runner works. */
public final class MainActivity extends Activity {
  private static final int PADDING_DP = 16;

  Spinner cases;
  EditText prompt;
  Button run;
  TextView result;
  private boolean driven;

  @Override
  protected void onCreate(Bundle saved) {
    super.onCreate(saved);
    getWindow().addFlags(WindowManager.LayoutParams.FLAG_KEEP_SCREEN_ON);
    LinearLayout column = new LinearLayout(this);
    column.setOrientation(LinearLayout.VERTICAL);
    int padding = Math.round(PADDING_DP * getResources().getDisplayMetrics().density);
    column.setPadding(padding, padding, padding, padding);
    column.setFocusableInTouchMode(true); // Takes the focus from the prompt, whose cursor would blink during a run.
    result = new TextView(this);
    result.setTypeface(Typeface.MONOSPACE);
    result.setTextIsSelectable(true);

    String socket = getIntent().getStringExtra("socket");
    // Opened from the recent apps, it gets the host's last intent again, and no host is there.
    boolean reopened = saved != null || (getIntent().getFlags() & Intent.FLAG_ACTIVITY_LAUNCHED_FROM_HISTORY) != 0;
    driven = socket != null && !reopened;
    if (driven) {
      result.setText("Measuring for the computer. Leave this screen open.");
      new Thread(new HostLaunch(socket, casesFolder()), "runner").start();
    } else {
      offerCases(column);
    }
    column.addView(result);
    ScrollView screen = new ScrollView(this);
    screen.addView(column);
    setContentView(screen);
  }

  /** Out of sight, the app is scheduled differently: no number is better than that one. */
  @Override
  protected void onStop() {
    super.onStop();
    if (driven || (run != null && !run.isEnabled())) HostLaunch.end();
  }

  private File casesFolder() {
    return new File(getFilesDir(), "cases");
  }

  private void offerCases(LinearLayout column) {
    List<StagedCase> staged;
    try {
      staged = StagedCase.in(casesFolder());
    } catch (IOException | Refusal error) {
      result.setText("Can't read the staged cases: " + error.getMessage());
      return;
    }
    if (staged.isEmpty()) {
      result.setText("Nothing is staged yet. On your computer, run:\n\nfairlap run MODEL --device adb-app");
      return;
    }
    cases = new Spinner(this);
    cases.setAdapter(new ArrayAdapter<>(this, android.R.layout.simple_spinner_dropdown_item, staged));
    cases.setOnItemSelectedListener(new AdapterView.OnItemSelectedListener() {
      @Override
      public void onItemSelected(AdapterView<?> list, View row, int place, long id) {
        prompt.setVisibility(staged.get(place).takesPrompt() ? View.VISIBLE : View.GONE);
        result.setText("");
      }

      @Override
      public void onNothingSelected(AdapterView<?> list) {}
    });
    prompt = new EditText(this);
    prompt.setHint("Prompt");
    run = new Button(this);
    run.setText("Run");
    run.setOnClickListener(button -> {
      column.requestFocus();
      start((StagedCase) cases.getSelectedItem(), prompt.getText().toString());
    });
    column.addView(cases);
    column.addView(prompt);
    column.addView(run);
  }

  private void start(StagedCase chosen, String text) {
    allowInput(false);
    result.setText("Running...");
    new Thread(() -> {
      String outcome = outcome(chosen, text);
      runOnUiThread(() -> {
        result.setText(outcome);
        allowInput(true);
      });
    }, "runner").start();
  }

  private void allowInput(boolean allowed) {
    for (View control : new View[] {cases, prompt, run}) control.setEnabled(allowed);
  }

  private static String outcome(StagedCase chosen, String prompt) {
    try {
      StagedCase.Result found = chosen.run(prompt);
      return Figures.table(found.metrics) + "\n" + found.text;
    } catch (Refusal refusal) {
      return "Could not run " + chosen + " (" + refusal.code + "): " + refusal.getMessage();
    } catch (IOException error) {
      return "Could not run " + chosen + ": " + error.getMessage();
    }
  }
}
