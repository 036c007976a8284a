// A launch that the host drives. Commands come in numbered files, and answers leave on the console.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "../../../../native/layout.h"
#include "session.h"

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kPatience = 10min;  // Then the host is taken to be gone.
constexpr int kNoHost = 70, kNoFolder = 71;

// The launch's name sets these lines apart from all else on the console.
void say(const std::string& launch, const char* kind, const std::string& line) {
  std::printf("\n%s %s %s\n", launch.c_str(), kind, line.c_str());
  std::fflush(stdout);
}

// Removes what earlier launches left, or all that is there if the host asks. Returns the names of the rest.
std::vector<std::string> tidy() {
  std::vector<std::string> staged;
  for (const auto& entry : std::vector(fs::directory_iterator("."), fs::directory_iterator())) {
    const std::string name = entry.path().filename().string();
    if (name.rfind("launch-", 0) == 0 || std::getenv("FAIRLAP_CLEAN")) {
      fs::remove(entry.path());
    } else {
      staged.push_back(name);
    }
  }
  return staged;
}

// A file can be seen while it is being copied, so only one whose last line is `end` is whole.
std::optional<std::vector<std::string>> await_commands(const std::string& path) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(10ms)) {
    std::ifstream file(path);
    std::vector<std::string> commands;
    for (std::string line; std::getline(file, line); commands.push_back(line)) {
      if (line == "end") return commands;
    }
  }
  return std::nullopt;
}

}  // namespace

int fairlap_serve(FairlapSession* session, const char* folder, const char* launch, char* (*phone)(void)) {
  const auto say_phone = [&] {
    char* facts = phone();
    say(launch, "phone", facts);
    std::free(facts);
  };
  try {
    fs::create_directories(folder);
    fs::current_path(folder);  // The host doesn't know where iOS has put the app's files.
    say(launch, "files", fairlap::json_each(tidy()));
  } catch (const fs::filesystem_error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return kNoFolder;
  }
  say_phone();
  say(launch, "answer", session->greeting());
  for (int number = 0; !session->runner.done(); ++number) {
    const auto commands = await_commands(std::string(launch) + "-" + std::to_string(number));
    if (!commands) return kNoHost;
    // Nothing is sent until the file's last command has run, since sending wakes other threads.
    std::vector<std::string> answers;
    for (const auto& command : *commands) {
      answers.push_back(session->answer(command));
      if (command.rfind("setup", 0) == 0) fairlap::scatter_heap();
    }
    if (session->runner.done()) say_phone();
    for (const auto& answer : answers) say(launch, "answer", answer);
  }
  return 0;
}
