// What the process's environment tells the interposer. Read on the thread that joins.

#ifndef WEIR_INTERPOSER_TENANT_SETTINGS_H_
#define WEIR_INTERPOSER_TENANT_SETTINGS_H_

#include <string>

#include "interposer/link/abi.h"

namespace weir {

std::string SocketPath();

link::Hello MakeHello(const std::string& device_id, const std::string& device_name);

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_SETTINGS_H_
