// What the process's environment tells the interposer. Read on the thread that joins.

#ifndef WEIR_INTERPOSER_TENANT_SETTINGS_H_
#define WEIR_INTERPOSER_TENANT_SETTINGS_H_

#include <string>
#include <string_view>

#include "interposer/link/abi.h"

namespace weir {

std::string SocketPath();

bool IsTerm(std::string_view name);

link::Hello MakeHello(const std::string& device_id, const std::string& device_name);

}  // namespace weir

#endif  // WEIR_INTERPOSER_TENANT_SETTINGS_H_
