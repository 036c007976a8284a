package dev.fairlap;

import android.net.LocalServerSocket;
import android.net.LocalSocket;
import android.os.Process;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;

/** One launch for the host, which reaches the app through `adb forward`. */
final class HostLaunch implements Runnable {
  private static final int ROOT = 0;
  private static final int SHELL = 2000;

  private final String socketName;
  private final File cases;
  private final List<String> opening = new ArrayList<>();
  private final Runner runner = new Runner();
  private Path scratch;

  HostLaunch(String socketName, File cases) {
    this.socketName = socketName;
    this.cases = cases;
  }

  @Override
  public void run() {
    try (LocalSocket host = accept()) {
      Runner.serve(host.getInputStream(), host.getOutputStream(), this::answer);
    } catch (IOException error) {
      error.printStackTrace();
    } finally {
      end();
    }
  }

  /** The app and adb have no folder that both can write, so two more commands carry the runner's files. */
  private Answer answer(String line) {
    try {
      if (line.equals("scratch")) {
        scratch = Files.createTempDirectory("written");
        return new Answer().with("folder", scratch.toString());
      }
      if (line.equals("collect")) return collect();
      Answer answer = runner.answer(line);
      if (!answer.fields.containsKey("error")) follow(line);
      return answer;
    } catch (IOException | Refusal error) {
      return Runner.refused("AccessFailed", error.toString());
    }
  }

  /** The commands that opened a pilot launch are kept as a case for the screen, once its model has run. */
  private void follow(String line) throws IOException, Refusal {
    if (line.matches("(setup|load|input) .*")) {
      opening.add(line);
    } else if (line.matches("(run|generate) .*")) {
      if (opening.toString().contains(" verify=1")) StagedCase.keep(cases, opening);
      opening.clear();
    }
  }

  private Answer collect() throws IOException {
    Answer files = new Answer();
    for (File file : scratch.toFile().listFiles()) {
      files.with(file.getName(), Base64.getEncoder().encodeToString(Files.readAllBytes(file.toPath())));
      Files.delete(file.toPath());
    }
    Files.delete(scratch);
    return new Answer().with("files", files);
  }

  /** Any app can connect to a local socket, and only adb may give commands. */
  private LocalSocket accept() throws IOException {
    LocalServerSocket server = new LocalServerSocket(socketName);
    while (true) {
      LocalSocket peer = server.accept();
      int user = peer.getPeerCredentials().getUid();
      if (user == SHELL || user == ROOT) return peer;
      peer.close();
    }
  }

  /** The next launch must be a fresh process. */
  static void end() {
    Process.killProcess(Process.myPid());
  }
}
