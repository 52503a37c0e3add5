#ifndef WEIR_SCHEDULER_DOCTOR_CHECKS_H_
#define WEIR_SCHEDULER_DOCTOR_CHECKS_H_

#include "scheduler/demo/sandbox.h"
#include "scheduler/demo/survey.h"
#include "scheduler/doctor/report.h"

namespace weir::doctor {

// node.cc. These only read, and ask the node's daemon for nothing that changes it.

// Returns whether the tree is whole.
bool CheckInstall(Report& report);
void CheckEnvironment(Report& report);
void CheckDaemon(Report& report);

// drivers.cc

void CheckCuda(const demo::Survey& cuda, Report& report);
void CheckOpenCl(const demo::Sandbox& sandbox, const demo::Survey& opencl, bool has_cuda,
                 Report& report);

// trials.cc. These run kernels, under the sandbox's daemon.

void TryLayer(const demo::Sandbox& sandbox, const demo::Device& device, Report& report);
void TryPreemption(const demo::Sandbox& sandbox, const demo::Device& device, Report& report);

}  // namespace weir::doctor

#endif  // WEIR_SCHEDULER_DOCTOR_CHECKS_H_
