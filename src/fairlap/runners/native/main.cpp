// The native runner as a program: commands on stdin, answers on stdout, everything else on stderr.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>

#include "cold.h"
#include "layout.h"
#include "runner.h"

#ifdef __linux__
#include <sys/prctl.h>
#endif

namespace {

bool read_line(std::string& line) {
  line.clear();
  for (int letter; (letter = std::getchar()) != EOF; line += static_cast<char>(letter)) {
    if (letter == '\n') return true;
  }
  return !line.empty();
}

}  // namespace

int main(int, char** arguments) {
  fairlap::ColdStart::restart_if_asked(arguments);
#ifdef __linux__
  // A paused or hung runner never sees its input end.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  // Runtimes print to stdout, so the answers move to a descriptor that they don't know.
  std::FILE* answers = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const auto say = [answers](const std::string& line) {
    std::fprintf(answers, "%s\n", line.c_str());
    std::fflush(answers);
  };

  fairlap::Runner runner;
  say(runner.greeting());
  for (std::string line; !runner.done() && read_line(line);) {
    say(runner.answer(line));
    if (line.rfind("setup", 0) == 0) fairlap::scatter_heap();
  }
  std::fclose(answers);
}
