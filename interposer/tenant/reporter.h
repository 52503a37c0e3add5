#ifndef WEIR_INTERPOSER_TENANT_REPORTER_H_
#define WEIR_INTERPOSER_TENANT_REPORTER_H_

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "interposer/link/abi.h"

namespace weir {

class Tenant;

// The process's tenants, and the one thread that gives each its turn to connect, watch its lease
// and report. The first Join loads the link library and starts that thread.
class Reporter {
 public:
  static Reporter& Get();

  Tenant& Join(const std::string& device_id, const std::string& device_name);

 private:
  void Run(link::Attend attend);
  void Quit();

  std::mutex mutex_;
  bool running_ = false;
  std::vector<Tenant*> tenants_;
  std::map<std::string, Tenant*> by_device_;
};

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_REPORTER_H_
