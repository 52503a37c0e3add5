#include "cli/top/top.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/environment.h"
#include "base/interrupt.h"
#include "base/mutex.h"
#include "base/system.h"
#include "cli/top/view.h"

// Last, since its macros have names such as OK.
#define NCURSES_NOMACROS
#include <curses.h>

namespace weir::cli {
namespace {

constexpr int kEscapeKey = 27;
constexpr int kPollMs = 100;
// Ink's colours are the terminal's own codes, which start here.
constexpr int kFirstColour = 30;

// Asks the daemon once a second, for as long as the process lives.
class Feed {
 public:
  explicit Feed(bool exact) {
    // The thread, and gRPC's after it, leave signals to the one that owns the screen.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread([this, exact] {
      for (;; absl::SleepFor(absl::Seconds(1))) {
        absl::StatusOr<NodeSnapshot> snapshot = TakeSnapshot(exact);
        const MutexLock lock(mutex_);
        news_ = std::move(snapshot);
      }
    }).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  // Returns whether there was any news.
  bool Update(absl::StatusOr<NodeSnapshot>& snapshot) {
    const MutexLock lock(mutex_);
    if (!news_) return false;
    snapshot = *std::exchange(news_, std::nullopt);
    return true;
  }

 private:
  Mutex mutex_;
  std::optional<absl::StatusOr<NodeSnapshot>> news_ ABSL_GUARDED_BY(mutex_);
};

attr_t AttributesOf(std::optional<Ink> ink) {
  if (!ink) return A_NORMAL;
  if (*ink == Ink::kBold) return A_BOLD;
  if (*ink == Ink::kDim) return A_DIM;
  return COLOR_PAIR(static_cast<int>(*ink) - kFirstColour);
}

void DrawLine(int row, const Line& line) {
  move(row, 0);
  int room = COLS;
  for (const Span& span : line) {
    const std::string text = Shorten(span.text, room);
    attrset(static_cast<int>(AttributesOf(span.ink)));
    addstr(text.c_str());
    room -= Width(text);
  }
}

std::vector<Line> Excuse(const absl::Status& status) {
  const std::string meanwhile = absl::IsUnavailable(status) ? "Tenants run unscheduled. " : "";
  return {{{std::string(status.message()), Ink::kRed}}, {meanwhile + "Trying again..."}};
}

// `first` is the first line to show, and is brought into range.
void Draw(const absl::StatusOr<NodeSnapshot>& snapshot, int& first) {
  const std::vector<Line> lines =
      snapshot.ok() ? Render(*snapshot, COLS) : Excuse(snapshot.status());
  const int count = static_cast<int>(lines.size());
  const int rows = std::max(LINES - 1, 1);
  first = std::clamp(first, 0, std::max(count - rows, 0));
  const int last = std::min(first + rows, count);

  erase();
  for (int at = first; at < last; ++at) DrawLine(at - first, lines[at]);
  std::string keys = "q quits";
  if (count > rows)
    absl::StrAppend(&keys, " · ↑ ↓ scroll · lines ", first + 1, "-", last, " of ", count);
  if (LINES > 1) DrawLine(LINES - 1, {{keys, Ink::kDim}});
  refresh();
}

// How many lines the key scrolls down.
int Scroll(int key) {
  switch (key) {
    case KEY_UP:
    case 'k':
      return -1;
    case KEY_DOWN:
    case 'j':
      return 1;
    case KEY_PPAGE:
      return -(LINES - 1);
    case KEY_NPAGE:
    case ' ':
      return LINES - 1;
    case KEY_HOME:
      return -INT_MAX / 2;
    case KEY_END:
      return INT_MAX / 2;
    default:
      return 0;
  }
}

void PrepareScreen() {
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  set_escdelay(kPollMs);
  timeout(kPollMs);
  if (!Palette::For(STDOUT_FILENO).colour || start_color() == ERR) return;
  use_default_colors();
  for (int16_t colour = COLOR_RED; colour <= COLOR_WHITE; ++colour) init_pair(colour, colour, -1);
}

// The feed's thread may be inside gRPC or the driver, so no destructor may run.
[[noreturn]] void Exit(const absl::Status& status) {
  if (!status.ok()) Say(status.message());
  std::_Exit(status.ok() ? 0 : 1);
}

}  // namespace

absl::Status Top(bool exact) {
  if (!IsLive(STDOUT_FILENO) || !isatty(STDIN_FILENO)) return ShowStatus(false, exact);

  UseUtf8();
  Feed feed(exact);
  absl::StatusOr<NodeSnapshot> snapshot;
  while (!feed.Update(snapshot)) absl::SleepFor(absl::Milliseconds(5));
  if (!snapshot.ok()) Exit(snapshot.status());

  const std::atomic<bool>& interrupted = CatchInterrupts();
  if (newterm(nullptr, stdout, stdin) == nullptr) {
    Exit(absl::NotFoundError(absl::StrCat("this machine has no description of the terminal '",
                                          Variable("TERM"),
                                          "': try TERM=xterm-256color, or weir status")));
  }
  PrepareScreen();
  int first = 0;
  Draw(snapshot, first);
  // A terminal that was hung up is none, and would answer every read at once.
  while (!interrupted && isatty(STDIN_FILENO)) {
    const int key = getch();
    if (key == 'q' || key == 'Q' || key == kEscapeKey) break;
    first += Scroll(key);
    if (feed.Update(snapshot) || key != ERR) Draw(snapshot, first);
  }
  endwin();
  Exit(absl::OkStatus());
}

}  // namespace weir::cli
