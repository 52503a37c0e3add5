#include "tests/cuda/programs/script.h"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <iostream>
#include <mutex>
#include <span>
#include <sstream>
#include <thread>

#include "tests/cuda/programs/driver.h"

namespace weir::test {
namespace {

std::atomic<int> pending;
std::atomic<int> stops;

std::vector<Words> Parse(const std::string& line) {
  std::vector<Words> steps;
  std::istringstream parts(line);
  for (std::string part; std::getline(parts, part, ';');) {
    std::istringstream words(part);
    steps.emplace_back();
    for (std::string word; words >> word;) steps.back().push_back(word);
  }
  return steps;
}

void Run(const Script& script, std::span<const Words> steps, int stops_before) {
  while (!steps.empty()) {
    const Words& words = steps.front();
    const std::string& verb = words.at(0);
    steps = steps.subspan(1);
    if (verb == "repeat") {
      const int64_t rounds = std::stol(words.at(1));
      for (int64_t i = 0; (rounds == 0 || i < rounds) && stops == stops_before; ++i) {
        Run(script, steps, stops_before);
      }
      return;
    }
    if (verb == "spawn") return std::thread([&] { Run(script, steps, stops_before); }).join();
    if (verb == "pause") {
      usleep(std::stoi(words.at(1)));
    } else if (script.steps.contains(verb)) {
      script.steps.at(verb)(words);
    } else {
      Die("no such step: " + verb);
    }
  }
}

class Worker {
 public:
  ~Worker() {
    Push(nullptr);
    thread_.join();
  }

  void Push(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    fed_.notify_one();
  }

 private:
  std::function<void()> Pop() {
    std::unique_lock lock(mutex_);
    fed_.wait(lock, [this] { return !tasks_.empty(); });
    auto task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  std::mutex mutex_;
  std::condition_variable fed_;
  std::deque<std::function<void()>> tasks_;
  std::thread thread_{[this] {
    for (; const auto task = Pop(); --pending) task();
  }};
};

}  // namespace

void Perform(const Script& script, const std::string& line) { Run(script, Parse(line), stops); }

void Serve(const Script& script) {
  std::map<std::string, Worker> workers;
  for (std::string line; std::getline(std::cin, line);) {
    std::vector<Words> steps = Parse(line);
    Words& first = steps.at(0);
    const std::string verb = first.at(0);
    std::string answer = "ok";
    if (verb == "pending") {
      answer = std::to_string(pending);
    } else if (verb == "stop") {
      ++stops;
    } else if (script.questions.contains(verb)) {
      answer = script.questions.at(verb)(first);
    } else {
      const bool named = verb.starts_with('@');
      if (named) first.erase(first.begin());
      ++pending;
      workers[named ? verb : ""].Push(
          [&script, steps, before = stops.load()] { Run(script, steps, before); });
    }
    std::printf("%s\n", answer.c_str());
    std::fflush(stdout);
  }
}

}  // namespace weir::test
