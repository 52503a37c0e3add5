#ifndef WEIR_CLI_SANDBOX_SURVEY_H_
#define WEIR_CLI_SANDBOX_SURVEY_H_

#include <string>
#include <vector>

#include "cli/sandbox/sandbox.h"

namespace weir::cli {

// What one API offers on this machine, to a program that runs without weir.
struct Survey {
  std::string api;
  // The driver's or loader's file. Empty: it could not be loaded.
  std::string library;
  // The survey crashed, hung, or met an error.
  bool failed = false;
  // How it did, or else why there is no library.
  std::string trouble;
  // CUDA's: what cuInit returned, the version as 1000 * major + 10 * minor, and whether contexts go
  // through MPS.
  int refusal = 0;
  int version = 0;
  bool mps = false;
  // OpenCL's.
  Words platforms;
  // GPUs first.
  std::vector<ListedDevice> devices;
};

Survey TakeSurvey(const Sandbox& sandbox, const std::string& api);

// "auto" stands for both, in order of preference.
Words Apis(const std::string& choice);

}  // namespace weir::cli

#endif  // WEIR_CLI_SANDBOX_SURVEY_H_
