// The core of the native runner: a line in, a line out. It knows nothing of where the lines travel.
#pragma once

#include <memory>
#include <string>

namespace fairlap {

class Engine;

class Runner {
 public:
  Runner();
  ~Runner();

  std::string greeting() const;
  std::string answer(const std::string& line);
  bool done() const { return done_; }

 private:
  std::unique_ptr<Engine> engine_;
  bool done_ = false;
};

}  // namespace fairlap
