#ifndef WEIR_CLI_SANDBOX_CHILD_H_
#define WEIR_CLI_SANDBOX_CHILD_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include <optional>
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/subprocess.h"
#include "base/system.h"

namespace weir::cli {

// Only something broken takes this long, even on a loaded machine.
inline constexpr absl::Duration kPatience = absl::Seconds(45);

// A process that is spoken to in lines. It is killed with this object. Make it on the main thread.
class Child {
 public:
  // `name` is for messages. A failure to start shows at the first read.
  Child(std::string name, const Words& command, const Environment& changes = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  pid_t pid() const { return process_ ? process_->pid() : -1; }

  void Send(const std::string& line);

  // Whether a line, or the end of the output, comes within that time.
  bool Speaks(absl::Duration within);

  // The next line's tab-separated fields. The line `error WHY` is a failure.
  absl::StatusOr<Words> Read(absl::Duration limit = kPatience);

  // Reads a line that must start with `word` and have that many more fields, and returns those.
  absl::StatusOr<Words> Expect(const std::string& word, size_t fields = 0,
                               absl::Duration limit = kPatience);

  // Sends the line, and expects just `word`.
  absl::Status Ask(const std::string& line, const std::string& word);

  // All of its output, if it ends with status zero. Otherwise its own last words.
  absl::StatusOr<std::string> Finish();

  // Fails, saying how, if it has ended.
  absl::Status Alive();

 private:
  // False at the deadline or the end of the output.
  bool Receive(absl::Time deadline);
  std::string LastWords() const;
  absl::Status Silence(absl::Duration limit) const;

  const std::string name_;
  Fd socket_;
  Fd errors_;
  std::string received_;
  bool closed_ = false;
  // Nothing if `start_` is an error.
  std::optional<Subprocess> process_;
  absl::Status start_;
};

}  // namespace weir::cli

#endif  // WEIR_CLI_SANDBOX_CHILD_H_
