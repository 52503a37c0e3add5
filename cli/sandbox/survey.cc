#include "cli/sandbox/survey.h"

namespace weir::cli {

Survey TakeSurvey(const Sandbox& sandbox, const std::string& api) {
  Survey survey;
  survey.api = api;
  Child child = sandbox.Plain("listing the " + Title(api) + " devices", {"survey", api});
  while (true) {
    const absl::StatusOr<Words> line = child.Read();
    if (!line.ok()) {
      survey.failed = true;
      survey.devices.clear();
      survey.trouble = std::string(line.status().message());
      return survey;
    }
    const std::string& key = line->front();
    const std::string& value = line->back();
    if (key == "end") return survey;
    if (key == "missing") survey.trouble = value;
    if (key == "library") survey.library = value;
    if (key == "refused") survey.refusal = std::stoi(value);
    if (key == "version") survey.version = std::stoi(value);
    if (key == "mps") survey.mps = true;
    if (key == "platform") survey.platforms.push_back(value);
    if (key == "device") survey.devices.push_back({api, survey.devices.size(), value});
  }
}

Words Apis(const std::string& choice) {
  return choice == "auto" ? Words{"cuda", "opencl"} : Words{choice};
}

}  // namespace weir::cli
