// Text generation. The runner's statistics reach nothing but stdout, so they are read from there.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "../../../../native/system.h"
#include "session.h"

struct FairlapTokens {
  std::chrono::steady_clock::time_point start;
  std::vector<int64_t> times;
  std::vector<std::string> pieces;
  int64_t cpu;
};

namespace fairlap {
namespace {

using Clock = std::chrono::steady_clock;

constexpr char kFirstStatistic[] = "\"prompt_tokens\":";

int64_t since(Clock::time_point start) {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(Clock::now() - start).count();
}

// While it lives, stdout is a file.
class Printed {
 public:
  Printed() : path_((std::filesystem::temp_directory_path() / "fairlap-XXXXXX").string()) {
    const int file = mkstemp(path_.data());
    if (file < 0) throw Refusal("AccessFailed", "can't write " + path_);
    std::fflush(stdout);
    console_ = dup(STDOUT_FILENO);
    dup2(file, STDOUT_FILENO);
    close(file);
  }

  ~Printed() {
    std::fflush(stdout);
    dup2(console_, STDOUT_FILENO);
    close(console_);
    unlink(path_.c_str());
  }

  std::string text() const {
    std::fflush(stdout);
    std::ifstream file(path_);
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  std::string path_;
  int console_;
};

std::string base64(const std::string& bytes) {
  constexpr char kDigits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string digits;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    uint32_t group = 0;
    for (size_t i = 0; i < count; ++i) group |= static_cast<uint8_t>(bytes[at + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) digits += i <= count ? kDigits[group >> (18 - 6 * i) & 63] : '=';
  }
  return digits;
}

}  // namespace

std::string Text::load(const Command& command) {
  if (loaded_) throw Refusal("InvalidState", "a launch loads one model");
  const std::string model = command.text("model"), tokenizer = command.text("tokenizer");
  const auto start = Clock::now();
  const int error = runner_.load(runner_.context, model.c_str(), tokenizer.c_str());
  const int64_t time = since(start);
  if (error) throw Refusal("TextNotLoaded", "error " + std::to_string(error));
  loaded_ = true;
  return json_object({{"time", json(time)}});
}

std::string Text::count(const Command& command) {
  try {
    return json_object({{"tokens", json(count_tokens(command.text("text")))}});
  } catch (const Refusal& refusal) {
    if (refusal.code != "NotGenerated") throw;
    count_tokens("a");  // If this works, then the model had no room for the text.
    return "{}";
  }
}

std::string Text::generate(const Command& command) {
  FairlapTokens tokens;
  const int count = static_cast<int>(command.number("tokens", 1));
  const auto stats = statistics(command.text("prompt"), count, std::stod(command.text("temperature")), tokens);
  for (auto& piece : tokens.pieces) piece = base64(piece);
  return json_object({{"stats", stats},
                      {"times", json_each(tokens.times)},
                      {"pieces", json_each(tokens.pieces)},
                      {"cpu", json(tokens.cpu)}});
}

std::string Text::statistics(const std::string& prompt, int count, double temperature, FairlapTokens& tokens) {
  if (!loaded_) throw Refusal("InvalidState", "no model is loaded");
  const Printed printed;
  const CpuTimer cpu;
  tokens.start = Clock::now();
  const int error = runner_.generate(runner_.context, prompt.c_str(), count, temperature, &tokens);
  tokens.cpu = cpu.used();
  if (error) throw Refusal("NotGenerated", "error " + std::to_string(error));
  // The last such line is the runner's, whatever the model wrote. It leads with rates, which follow from the rest.
  const std::string text = printed.text();
  const size_t start = text.find(kFirstStatistic, text.rfind("PyTorchObserver {"));
  const size_t end = text.find('}', start);
  if (end == std::string::npos) throw Refusal("Internal", "the text runner printed no statistics");
  return '{' + text.substr(start, end + 1 - start);
}

// The tokenizer is out of reach, so this runs the model.
int64_t Text::count_tokens(const std::string& prompt) {
  FairlapTokens tokens;
  return std::stoll(statistics(prompt, 1, 0, tokens).substr(sizeof kFirstStatistic));
}

}  // namespace fairlap

void fairlap_add_token(FairlapTokens* tokens, const char* piece) {
  tokens->times.push_back(fairlap::since(tokens->start));
  tokens->pieces.emplace_back(piece);
}
