#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "lab/sim/report.h"

namespace weir::sim {
namespace {

constexpr const char* kStyle = R"css(
:root { color-scheme: light dark; --ink: #1c2330; --dim: #667085; --line: #e2e6ec; --paper: #fff;
  --running: #2563c9; --held: #f3cf8b; --waiting: #c5ccd6 }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ee; --dim: #97a1b1; --line: #2d3440; --paper: #14181f;
    --running: #5b9bf5; --held: #75592a; --waiting: #4b5565 } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 1040px; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: 0 } h2 { font-size: 1.2rem; margin: 2.2rem 0 .3rem }
h3 { font-size: 1rem; margin: 1rem 0 .3rem } p { color: var(--dim); margin: .3rem 0 }
.failure { color: #d1382f }
.scroll { overflow-x: auto; margin: 1.2rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .2rem .7rem; text-align: right } th { color: var(--dim); font-weight: 500 }
tr > :nth-child(-n+2) { text-align: left } tr > :first-child { padding-left: 0 }
td:first-child { font-weight: 600 } tr.first { border-top: 1px solid var(--line) }
.key { margin-right: 1.1rem; white-space: nowrap; display: inline-block }
.key svg { width: 24px; height: 10px; margin-right: .35rem }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr));
  gap: 0 2rem }
svg text { fill: var(--dim); font-size: 12px } .grid { stroke: var(--line) }
.curve { fill: none; stroke-width: 2.2; stroke-linejoin: round }
.rows { display: grid; grid-template-columns: 8rem minmax(0, 1fr); gap: 3px .6rem;
  align-items: center; font-size: 13px }
.rows > span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.rows > svg { width: 100%; height: 22px; border-bottom: 1px solid var(--line) }
.axis { display: flex; justify-content: space-between; color: var(--dim); font-size: 12px }
.running { fill: var(--running) } .held { fill: var(--held) } .waiting { fill: var(--waiting) }
)css";

// Okabe and Ito's palette, which readers with colour blindness can tell apart.
constexpr const char* kColours[] = {"#d55e00", "#0072b2", "#009e73",
                                    "#cc79a7", "#e69f00", "#56b4e9"};
constexpr const char* kDashes[] = {"none", "9 4", "2 5"};
constexpr const char* kAlonePen = R"(stroke="#8a94a3" stroke-dasharray="3 3")";

// A latency chart's plot, inside its 500 by 270 box. It reaches the 99.9th percentile.
constexpr double kLeft = 62, kRight = 484, kTop = 10, kBottom = 240;
constexpr double kNines = 3;

std::string Escape(const std::string& text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string Pen(size_t run) {
  return absl::StrFormat(R"(stroke="%s" stroke-dasharray="%s")",
                         kColours[run % std::size(kColours)],
                         kDashes[run / std::size(kColours) % std::size(kDashes)]);
}

std::string Key(const std::string& shape, const std::string& label) {
  return absl::StrCat(R"(<span class="key"><svg viewBox="0 0 24 10">)", shape, "</svg>",
                      Escape(label), "</span>");
}

std::string Markup(const Table& table) {
  std::string html = R"(<div class="scroll"><table>)";
  for (const auto& row : table) {
    const bool heading = &row == &table.front();
    html += heading || row.front().empty() ? "<tr>" : R"(<tr class="first">)";
    for (const std::string& cell : row) {
      absl::StrAppend(&html, heading ? "<th>" : "<td>", Escape(cell), heading ? "</th>" : "</td>");
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

// Round values, in milliseconds, from at most `least` to at least `most`.
std::vector<double> LogTicks(double least, double most) {
  std::vector<double> steps = {1};
  if (most / least < 300) steps = {1, 2, 5};
  if (most / least < 8) steps = {1, 1.5, 2, 3, 4, 5, 7};
  std::vector<double> ticks;
  for (int power = static_cast<int>(std::floor(std::log10(least))) - 1;; ++power) {
    for (const double step : steps) {
      const double tick = step * std::pow(10, power);
      if (tick <= least) ticks.clear();
      ticks.push_back(tick);
      if (tick > most) return ticks;
    }
  }
}

std::string LatencyChart(const Comparison& comparison, size_t index) {
  std::vector<std::pair<const TenantOutcome*, std::string>> curves = {
      {&comparison.alone[index], kAlonePen}};
  for (const Outcome& run : comparison.runs) {
    curves.emplace_back(&run.tenants[index], Pen(curves.size() - 1));
  }
  std::erase_if(curves, [](const auto& curve) { return curve.first->latencies.empty(); });
  if (curves.empty()) return "<p>No burst ended.</p>";

  const TenantSpec& spec = comparison.scenario.tenants[index];
  const double deadline = absl::ToDoubleMilliseconds(spec.entitlement.terms.deadline);
  double least = deadline;
  double most = std::isfinite(deadline) ? deadline : 0;
  for (const auto& [tenant, pen] : curves) {
    least = std::min(least, *Percentile(*tenant, 0));
    most = std::max(most, *Percentile(*tenant, 1 - std::pow(10, -kNines)));
  }
  const std::vector<double> ticks = LogTicks(std::max(least, 1e-6), most);
  const auto x = [](double nines) { return std::lerp(kLeft, kRight, nines / kNines); };
  const auto y = [&](double ms) {
    return std::lerp(kBottom, kTop, std::log(ms / ticks[0]) / std::log(ticks.back() / ticks[0]));
  };

  std::string svg = R"(<svg viewBox="0 0 500 270" role="img" aria-label="Latency by percentile">)";
  for (const double tick : ticks) {
    absl::StrAppendFormat(&svg,
                          R"(<path class="grid" d="M%g %.1fH%g"/>)"
                          R"(<text x="%g" y="%.1f" text-anchor="end">%g %s</text>)",
                          kLeft, y(tick), kRight, kLeft - 6, y(tick) + 4,
                          tick < 1000 ? tick : tick / 1000, tick < 1000 ? "ms" : "s");
  }
  for (const double percentile : {0.0, 50.0, 90.0, 99.0, 99.9}) {
    const double at = x(-std::log10(1 - percentile / 100));
    absl::StrAppendFormat(&svg,
                          R"(<path class="grid" d="M%.1f %gV%g"/>)"
                          R"(<text x="%.1f" y="%g" text-anchor="middle">p%g</text>)",
                          at, kTop, kBottom, at, kBottom + 18, percentile);
  }
  if (std::isfinite(deadline)) {
    absl::StrAppendFormat(
        &svg, R"(<path stroke="#d1382f" d="M%g %.1fH%g"/><text x="%g" y="%.1f">deadline</text>)",
        kLeft, y(deadline), kRight, kLeft + 4, y(deadline) - 4);
  }
  for (const auto& [tenant, pen] : curves) {
    absl::StrAppend(&svg, R"(<polyline class="curve" )", pen, R"( points=")");
    // Beyond this there are too few bursts to tell.
    const double known = std::log10(static_cast<double>(tenant->latencies.size()) + 1);
    for (int step = 0; step <= 150; ++step) {
      const double nines = std::min(kNines, known) * step / 150;
      absl::StrAppendFormat(&svg, "%.1f,%.1f ", x(nines),
                            y(*Percentile(*tenant, 1 - std::pow(10, -nines))));
    }
    svg += R"("/>)";
  }
  return svg + "</svg>";
}

std::string LatencyCharts(const Comparison& comparison) {
  const auto key = [](const std::string& pen, const std::string& label) {
    return Key(absl::StrCat(R"(<path class="curve" d="M0 5H24" )", pen, "/>"), label);
  };
  std::string html = "<h2>Latency</h2><p>From a burst's arrival to its end, by percentile.</p><p>";
  for (size_t run = 0; run < comparison.runs.size(); ++run) {
    html += key(Pen(run), comparison.runs[run].policy);
  }
  absl::StrAppend(&html, key(kAlonePen, "alone"), R"(</p><div class="charts">)");
  for (size_t index = 0; index < comparison.alone.size(); ++index) {
    absl::StrAppend(&html, "<div><h3>", Escape(comparison.scenario.tenants[index].name), "</h3>",
                    LatencyChart(comparison, index), "</div>\n");
  }
  return html + "</div>\n";
}

constexpr int kStripHeight = 20;

// Stacked, by drawing the tallest first. A bar is `width` columns wide.
std::string Bars(const TenantOutcome& tenant, size_t window, Nanos width) {
  const auto part = [&](const Track& track, Nanos column) {
    double sum = 0;
    for (Nanos at = column; at < column + width; ++at) sum += track.strips[window].Part(at);
    return sum / static_cast<double>(width);
  };
  constexpr const char* kStates[] = {"waiting", "held", "running"};
  std::string svg;
  for (size_t state = 0; state < std::size(kStates); ++state) {
    absl::StrAppendFormat(&svg, R"(<path class="%s" d="M0 %d)", kStates[state], kStripHeight);
    int64_t last = 0;
    for (Nanos column = 0; column < Strip::kColumns; column += width) {
      const double busy = part(tenant.busy, column);
      const double running = part(tenant.running, column);
      const double tops[] = {busy, std::min(busy, running + part(tenant.held, column)), running};
      const int64_t height = std::llround(tops[state] * kStripHeight);
      if (std::exchange(last, height) == height) continue;
      absl::StrAppend(&svg, "H", column, "V", kStripHeight - height);
    }
    absl::StrAppendFormat(&svg, R"(H%dV%dZ"/>)", Strip::kColumns, kStripHeight);
  }
  return svg;
}

std::string Timeline(const Comparison& comparison, size_t window, Nanos width,
                     const char* heading) {
  std::string html = absl::StrCat("<h2>", heading, "</h2><p>");
  for (const char* state : {"running", "held", "waiting"}) {
    html += Key(absl::StrCat(R"(<rect width="24" height="10" class=")", state, R"("/>)"), state);
  }
  html += "Height is the part of the time in that state.</p>\n";

  const auto [start, length] = comparison.windows[window];
  std::string axis = R"(<span></span><div class="axis">)";
  for (int tick = 0; tick <= 4; ++tick) {
    const Nanos at = start + length * tick / 4;
    absl::StrAppend(&axis, "<span>", absl::FormatDuration(absl::Nanoseconds(at)), "</span>");
  }
  for (const Outcome& run : comparison.runs) {
    absl::StrAppend(&html, "<h3>", Escape(run.policy), R"(</h3><div class="rows">)");
    for (size_t index = 0; index < run.tenants.size(); ++index) {
      const std::string name = Escape(comparison.scenario.tenants[index].name);
      const TenantOutcome& tenant = run.tenants[index];
      absl::StrAppendFormat(
          &html,
          R"(<span title="%s">%s</span><svg viewBox="0 0 %d %d" preserveAspectRatio="none">)", name,
          name, Strip::kColumns, kStripHeight);
      absl::StrAppend(&html, Bars(tenant, window, width), "</svg>\n");
    }
    absl::StrAppend(&html, axis, "</div></div>\n");
  }
  return html;
}

}  // namespace

std::string AsPage(const Comparison& comparison) {
  const Scenario& scenario = comparison.scenario;
  const std::string title = Escape(scenario.title.empty() ? "weir sim" : scenario.title);
  std::string html = absl::StrCat(
      "<!doctype html>\n", R"(<html lang="en"><head><meta charset="utf-8">)",
      R"(<meta name="viewport" content="width=device-width, initial-scale=1"><title>)", title,
      "</title><style>", kStyle, "</style></head><body>\n<h1>", title, "</h1><p>",
      Caption(scenario), ". Alone: with the device to itself, and without weir.</p>\n");
  for (const Outcome& run : comparison.runs) {
    if (run.failure.empty()) continue;
    absl::StrAppend(&html, R"(<p class="failure">)", Escape(run.failure), "</p>\n");
  }
  for (const Table& table : Tables(comparison)) html += Markup(table);
  return absl::StrCat(html, LatencyCharts(comparison), Timeline(comparison, 1, 1, "Close-up"),
                      Timeline(comparison, 0, 10, "Whole run"), "</body></html>\n");
}

}  // namespace weir::sim
