// A comparison as text, as JSON and as a web page. Each depends on nothing but the comparison.

#ifndef WEIR_LAB_SIM_REPORT_H_
#define WEIR_LAB_SIM_REPORT_H_

#include <string>
#include <vector>

#include "lab/sim/figures.h"

namespace weir::sim {

// The first row is the heading. The first two columns are names, and the others figures.
using Table = std::vector<std::vector<std::string>>;
inline constexpr size_t kNameColumns = 2;

// One of tenants, and one of devices.
std::vector<Table> Tables(const Comparison& comparison);
std::string Caption(const Scenario& scenario);

std::string AsText(const Comparison& comparison);
std::string AsJson(const Comparison& comparison);
// It needs no other file, and has no script.
std::string AsPage(const Comparison& comparison);

}  // namespace weir::sim

#endif  // WEIR_LAB_SIM_REPORT_H_
