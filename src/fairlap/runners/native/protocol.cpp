#include "protocol.h"

#include <cstdio>

namespace fairlap {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = text.find(separator, start);
    if (end == std::string::npos) end = text.size();
    parts.push_back(text.substr(start, end - start));
  }
  return parts;
}

std::string percent_decoded(const std::string& text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%') {
      decoded += static_cast<char>(std::stoi(text.substr(i + 1, 2), nullptr, 16));
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

}  // namespace

Command::Command(const std::string& line) {
  for (const auto& word : split(line, ' ')) {
    const size_t equals = word.find('=');
    if (verb.empty()) {
      verb = word;
    } else if (equals == std::string::npos) {
      throw Refusal("BadCommand", "expected key=value, not " + word);
    } else {
      fields_.emplace_back(word.substr(0, equals), percent_decoded(word.substr(equals + 1)));
    }
  }
}

std::vector<std::string> Command::all(const std::string& key) const {
  std::vector<std::string> values;
  for (const auto& [name, value] : fields_) {
    if (name == key) values.push_back(value);
  }
  return values;
}

std::string Command::text(const std::string& key) const {
  const auto values = all(key);
  if (values.empty()) throw Refusal("BadCommand", verb + " needs " + key);
  return values.back();
}

int64_t Command::number(const std::string& key, int64_t otherwise) const {
  return all(key).empty() ? otherwise : std::stoll(text(key));
}

std::vector<int64_t> split_numbers(const std::string& text) {
  std::vector<int64_t> numbers;
  for (const auto& part : split(text, ',')) numbers.push_back(std::stoll(part));
  return numbers;
}

std::string json(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    // Escaping every byte past ASCII keeps the line valid even where a path isn't UTF-8.
    if (byte < 0x20 || byte > 0x7e || byte == '"' || byte == '\\') {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\u%04x", byte);
      quoted += escape;
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

std::string json(int64_t number) { return std::to_string(number); }

std::string json_list(const std::vector<std::string>& encoded_items) {
  std::string list;
  for (const auto& item : encoded_items) list += (list.empty() ? "" : ",") + item;
  return '[' + list + ']';
}

std::string json_object(const std::vector<std::pair<std::string, std::string>>& encoded_fields) {
  std::string object;
  for (const auto& [key, value] : encoded_fields) object += (object.empty() ? "" : ",") + json(key) + ':' + value;
  return '{' + object + '}';
}

}  // namespace fairlap
