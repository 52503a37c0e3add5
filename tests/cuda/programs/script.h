// Lets a test drive a program through its standard input. Each line gets one line in answer.
//
//   QUESTION ARG...               answered at once, by the main thread
//   [@THREAD] STEP; STEP...       answered with "ok", and run in order on that thread
//
// The main thread never calls the driver, so it can answer while a held call blocks. Built in:
//
//   pending                       question: how many lines have not finished
//   stop                          question: ends every `repeat` after its current round
//   repeat N; STEP...             the rest of the line N times, or with 0 until `stop`
//   spawn; STEP...                the rest of the line on a new thread, which is joined
//   pause MICROS                  sleeps
//
// A step that fails ends the program with status 1.

#ifndef WEIR_TESTS_CUDA_PROGRAMS_SCRIPT_H_
#define WEIR_TESTS_CUDA_PROGRAMS_SCRIPT_H_

#include <cuda.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace weir::test {

// The verb is word 0.
using Words = std::vector<std::string>;

struct Script {
  std::map<std::string, std::function<std::string(const Words&)>> questions;
  std::map<std::string, std::function<void(const Words&)>> steps;
};

// Runs steps on this thread.
void Perform(const Script& script, const std::string& line);

// Returns at the end of the input, once every line has finished.
void Serve(const Script& script);

// The steps of cuda_steps.cc. The script is never destroyed, so exit handlers may use it.
Script& CudaScript();
CUstream StreamNamed(const std::string& name);

}  // namespace weir::test

#endif  // WEIR_TESTS_CUDA_PROGRAMS_SCRIPT_H_
