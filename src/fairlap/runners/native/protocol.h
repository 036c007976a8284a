// The two halves of a protocol line: a command coming in and a JSON answer going out.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace fairlap {

// Ends one command. The runner answers with it and stays alive.
struct Refusal : std::runtime_error {
  Refusal(std::string code, const std::string& message)
      : std::runtime_error(message), code(std::move(code)) {}
  std::string code;
};

// `verb key=value key=value`, with percent-encoded values. A key may repeat.
class Command {
 public:
  explicit Command(const std::string& line);

  std::vector<std::string> all(const std::string& key) const;
  std::string text(const std::string& key) const;
  int64_t number(const std::string& key, int64_t otherwise = 0) const;

  std::string verb;

 private:
  std::vector<std::pair<std::string, std::string>> fields_;
};

// "1,3,224" as numbers.
std::vector<int64_t> split_numbers(const std::string& text);

std::string json(const std::string& text);
std::string json(int64_t number);
std::string json_list(const std::vector<std::string>& encoded_items);
std::string json_object(const std::vector<std::pair<std::string, std::string>>& encoded_fields);

template <typename Items>
std::string json_each(const Items& items) {
  std::vector<std::string> encoded;
  for (const auto& item : items) encoded.push_back(json(item));
  return json_list(encoded);
}

}  // namespace fairlap
