// Flags and help that several commands share.

#ifndef WEIR_CLI_FLAGS_H_
#define WEIR_CLI_FLAGS_H_

#include <string>
#include <vector>

#include "base/command_line.h"
#include "proto/claim.h"

namespace weir::cli {

// `flags`, and then one for each term.
std::vector<Flag> WithTerms(std::vector<Flag> flags, Claim& claim);

Flag JsonFlag(bool& json);
Flag ExactFlag(bool& exact);

// The built-in policies, for the end of a command's help.
std::string ListPolicies();

}  // namespace weir::cli

#endif  // WEIR_CLI_FLAGS_H_
