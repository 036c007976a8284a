#include "session.h"

#define QUOTED(words) #words
#define EXPANDED(macro) QUOTED(macro)

using namespace fairlap;

std::string FairlapSession::greeting() const {
  if (!text) return runner.greeting();
  const std::string abilities = json_list({json("generate"), json("steady")});
  return json_object({{"protocol", "1"}, {"runner", json("swift")}, {"abilities", abilities}});
}

std::string FairlapSession::answer(const std::string& line) {
  try {
    const Command command(line);
    if (command.verb == "examples") return write_examples(command);
    if (text && command.verb == "load") return text->load(command);
    if (text && command.verb == "count") return text->count(command);
    if (text && command.verb == "generate") return text->generate(command);
    // One call loads the tokenizer and the model, so the first has no time of its own.
    if (text && command.verb == "construction") return json_object({{"time", "0"}});
  } catch (const Refusal& refusal) {
    return json_object({{"error", json(refusal.code)}, {"message", json(refusal.what())}});
  } catch (const std::exception& error) {
    return json_object({{"error", json("Internal")}, {"message", json(error.what())}});
  }
  return runner.answer(line);
}

const char* fairlap_executorch() { return EXPANDED(FAIRLAP_EXECUTORCH); }

FairlapSession* fairlap_open(const FairlapTextRunner* text) {
  auto* session = new FairlapSession;
  if (text) session->text.emplace(*text);
  return session;
}

void fairlap_close(FairlapSession* session) { delete session; }

const char* fairlap_answer(FairlapSession* session, const char* command) {
  session->last_answer = session->answer(command);
  return session->last_answer.c_str();
}
