// The native runner, with the commands that only the app has.
#pragma once

#include <optional>
#include <string>

#include "../../../../native/protocol.h"
#include "../../../../native/runner.h"
#include "include/fairlap.h"

namespace fairlap {

class Text {
 public:
  explicit Text(const FairlapTextRunner& runner) : runner_(runner) {}

  std::string load(const Command& command);
  std::string count(const Command& command);
  std::string generate(const Command& command);

 private:
  std::string statistics(const std::string& prompt, int count, double temperature, FairlapTokens& tokens);
  int64_t count_tokens(const std::string& prompt);

  FairlapTextRunner runner_;
  bool loaded_ = false;
};

// Writes a file for each input of a method, for a run that has no host to bring them.
std::string write_examples(const Command& command);

}  // namespace fairlap

struct FairlapSession {
  std::string greeting() const;
  std::string answer(const std::string& line);

  fairlap::Runner runner;
  std::optional<fairlap::Text> text;
  std::string last_answer;
};
