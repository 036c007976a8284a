// The native runner's core in C, which Swift imports.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

typedef struct FairlapSession FairlapSession;
typedef struct FairlapTokens FairlapTokens;

// ExecuTorch's frameworks have its text runner only behind an Objective-C class, so the caller lends one.
// Each function returns 0, or the runtime's error code.
typedef struct {
  void* context;
  int (*load)(void* context, const char* model, const char* tokenizer);
  // Starts from an empty context, and calls fairlap_add_token for each new token.
  int (*generate)(void* context, const char* prompt, int count, double temperature, FairlapTokens* tokens);
} FairlapTextRunner;

void fairlap_add_token(FairlapTokens* tokens, const char* piece);

// The release of ExecuTorch that the package links.
const char* fairlap_executorch(void);

// A session loads one model: a text model if `text` isn't null.
FairlapSession* fairlap_open(const FairlapTextRunner* text);
void fairlap_close(FairlapSession* session);

// The answer lasts until the next one.
const char* fairlap_answer(FairlapSession* session, const char* command);

// Answers the host's command files in `folder` until `quit`, and returns the process's exit code.
// `phone` gives the device's facts and state as one line of JSON, which the core frees.
int fairlap_serve(FairlapSession* session, const char* folder, const char* launch, char* (*phone)(void));

#ifdef __cplusplus
}
#endif
