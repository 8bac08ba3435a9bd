#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "graph/remark.h"
#include "sdfuse/sdfuse.h"
#include "viz/advice.h"
#include "viz/strings.h"

namespace sdfuse {
namespace {

using core::viz::bytes_text;
using core::viz::columns;
using core::viz::printable;

constexpr std::size_t kMostRefusals = 8;
constexpr std::size_t kLineColumns = 100;
constexpr std::size_t kMostLines = 8;  // Of one sentence.
constexpr std::size_t kMostFates = 10;
constexpr std::size_t kMostLaunches = 12;
constexpr std::size_t kMostWarnings = 8;
constexpr std::size_t kMostNameColumns = 240;
constexpr std::size_t kMostAccesses = 12;
constexpr std::size_t kMostPlaces = 4;
constexpr std::ptrdiff_t kLinesBeforeLastRefusal = 100;
constexpr std::size_t kMarginColumns = 12;

// Select Graphic Rendition codes.
enum class Ink : std::uint8_t { Plain = 0, Bold = 1, Faint = 2, Red = 31, Green = 32, Yellow = 33, Cyan = 36 };

std::string file_name(const Place& place) { return place.file.substr(place.file.rfind('/') + 1); }

// The folder would repeat on every line.
std::string place_text(const Place& place) {
  return place.line == 0 ? fmt::format("node {}", place.node) : fmt::format("{}:{}", file_name(place), place.line);
}

std::string change_text(double before, double after, const char* less) {
  if (before == after) return "";
  if (after == 0) return "all gone";
  if (before == 0) return "new";
  const double ratio = std::max(before, after) / std::min(before, after);
  const char* direction = after < before ? less : "more";
  if (ratio < 1.5) return fmt::format("{:.0f}% {}", 100 * std::abs(after - before) / before, direction);
  return fmt::format("{:.{}f}x {}", ratio, ratio < 10 ? 1 : 0, direction);
}

class ReportWriter {
 public:
  ReportWriter(const Report& report, const TextStyle& style) : report_(report), style_(style) {}

  std::string write() && {
    write_table();
    if (report_.gpu) {
      write_launches(*report_.gpu);
      write_warnings(report_.gpu->warnings);
    }
    write_applied();
    write_arrays();
    write_refusals();
    write_determinism();
    return std::move(text_);
  }

 private:
  std::string inked(Ink ink, const std::string& text) const {
    if (!style_.color || ink == Ink::Plain || text.empty()) return text;
    return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(ink), text);
  }

  // Wraps `text` beside a margin that holds `label`.
  void write_entry(const std::string& label, Ink label_ink, const std::string& text, Ink ink = Ink::Plain) {
    std::string margin = inked(label_ink, fmt::format("{:>{}}  ", label, kMarginColumns - 2));
    for (const std::string& line : core::viz::wrapped(printable(text), kLineColumns - kMarginColumns, kMostLines)) {
      text_ += margin + inked(ink, line) + "\n";
      margin.assign(kMarginColumns, ' ');
    }
  }

  void write_row(std::string_view label, double before, double after, std::string (*spell)(double),
                 const char* less = "less") {
    const std::string change = inked(after < before ? Ink::Green : Ink::Red, change_text(before, after, less));
    text_ += fmt::format("{:<18}{:>10}{:>12}{}{}\n", label, spell(before), spell(after), change.empty() ? "" : "   ",
                         change);
  }

  void write_table() {
    const std::string sizes = core::viz::sizes_text(report_.sizes, report_.guessed_sizes);
    text_ += inked(Ink::Bold, printable(report_.program)) + (sizes.empty() ? "" : " at " + sizes) + "\n\n";
    text_ += inked(Ink::Faint, fmt::format("{:>28}{:>12}", "before", "after")) + "\n";
    const Figures& before = report_.before;
    const Figures& after = report_.after;
    write_row(
        "kernels", static_cast<double>(before.kernels), static_cast<double>(after.kernels),
        [](double count) { return fmt::format("{}", count); }, "fewer");
    write_row("temporary bytes", static_cast<double>(before.temporary_bytes),
              static_cast<double>(after.temporary_bytes), bytes_text);
    write_row("estimated traffic", before.traffic_bytes, after.traffic_bytes, bytes_text);
    write_guesses();
  }

  void write_guesses() {
    if (!report_.guessed_sizes.empty()) {
      const std::string names = printable(core::viz::folded_list(report_.guessed_sizes, kLineColumns / 2));
      text_ += inked(Ink::Faint, "The bytes are guesses without --size for " + names + ".") + "\n";
    }
    if (const int loops = report_.guessed_loops; loops > 0) {
      text_ += inked(Ink::Faint, "The traffic is a guess, since data decide the length of " +
                                     core::viz::counted(loops, "loop") + ".") +
               "\n";
    }
  }

  // Where there are too many, those that move the least are left out.
  void write_launches(const GpuReport& gpu) {
    const auto traffic = [](const KernelLaunch* launch) { return launch->bytes * static_cast<double>(launch->times); };
    std::vector<const KernelLaunch*> listed;
    listed.reserve(gpu.launches.size());
    for (const KernelLaunch& launch : gpu.launches) listed.push_back(&launch);
    std::ranges::stable_sort(listed, std::ranges::greater(), traffic);
    if (!style_.complete) listed.resize(std::min(listed.size(), kMostLaunches));
    std::ranges::sort(listed);
    text_ += "\n" + inked(Ink::Bold, listed.empty() ? "No kernel is launched at these sizes." : "Launches") + "\n";
    constexpr std::string_view kRow = "{:>10}{:>9}{:>10}{:>11}  {}";
    if (!listed.empty())
      text_ += inked(Ink::Faint, fmt::format(kRow, "blocks", "threads", "times", "bytes", "kernel")) + "\n";
    for (const KernelLaunch* launch : listed) {
      text_ +=
          fmt::format(kRow, launch->blocks, launch->threads, launch->times, bytes_text(launch->bytes), launch->kernel);
      if (launch->max_registers) text_ += fmt::format(" (at most {} registers)", *launch->max_registers);
      text_ += launch->guessed ? " (a guess)\n" : "\n";
    }
    if (const std::size_t more = gpu.launches.size() - listed.size(); more > 0)
      text_ += fmt::format("  and {} more that move less (--all lists them)\n", more);
    if (gpu.library_calls > 0) text_ += "  cuBLAS is called " + core::viz::counted(gpu.library_calls, "time") + ".\n";
    if (gpu.waits > 0) text_ += "  The host waits for the device " + core::viz::counted(gpu.waits, "time") + ".\n";
  }

  void write_warnings(const std::vector<GpuWarning>& warnings) {
    const std::size_t listed = style_.complete ? warnings.size() : std::min(warnings.size(), kMostWarnings);
    for (const GpuWarning& warning : std::span(warnings).first(listed)) {
      text_ += "\n";
      write_entry("warning", Ink::Yellow, warning.message, Ink::Bold);
      if (!warning.kernel.empty()) write_entry("in", Ink::Faint, warning.kernel);
      write_places({warning.place});
      write_entry("why", Ink::Faint, fmt::format("{} [{}]", warning.cause, warning.kind));
    }
    if (listed < warnings.size()) text_ += fmt::format("\nand {} more (--all lists them)\n", warnings.size() - listed);
  }

  void write_applied() {
    std::vector<std::string> counts;
    for (const core::RuleInfo& rule : core::all_rules()) {
      const auto count = std::ranges::count_if(
          report_.remarks, [&](const Remark& remark) { return !remark.refusal && remark.rule == rule.name; });
      if (count > 0) counts.push_back(fmt::format("{}({})", rule.name, count));
    }
    if (counts.empty()) return;
    text_ += "\n" + inked(Ink::Bold, "Done") + "\n";
    for (const std::string& line : core::viz::wrapped(core::viz::joined(counts, ", "), kLineColumns - 2, kMostLines)) {
      text_ += "  " + line + "\n";
    }
    if (!style_.complete) return;
    text_ += "\n";
    for (const Remark& remark : report_.remarks) {
      if (!remark.refusal) write_entry(cost_text(remark), Ink::Green, remark.rule + ": " + message_of(remark));
    }
  }

  // Each of these remarks is a name and what became of it. Names with one fate share a line.
  void write_arrays() {
    std::vector<std::pair<std::string, std::vector<std::string>>> fates;
    for (const Remark& remark : report_.remarks) {
      if (remark.rule != name_of(core::Rule::Shrink) && remark.rule != name_of(core::Rule::Carry)) continue;
      const std::string message = message_of(remark);
      std::size_t end = 0;
      do {
        end = message[end] == '`' ? message.find(' ', message.find('`', end + 1)) + 1 : message.find(' ', end) + 1;
      } while (end > 1 && message[end - 2] == ',');
      const std::string fate = message.substr(end);
      auto known = std::ranges::find(fates, fate, [](const auto& entry) { return entry.first; });
      if (known == fates.end()) known = fates.insert(known, {fate, {}});
      if (const std::string names = message.substr(0, end - 1); std::ranges::count(known->second, names) == 0)
        known->second.push_back(names);
    }
    if (!fates.empty()) text_ += "\n" + inked(Ink::Bold, "Arrays") + "\n";
    const std::size_t listed = style_.complete ? fates.size() : std::min(fates.size(), kMostFates);
    for (const auto& [fate, names] : std::span(fates).first(listed)) {
      text_ += "  " + inked(Ink::Faint, core::viz::elided(printable(fate), 2 * kLineColumns)) + "\n";
      const std::string list = core::viz::folded_list(names, style_.complete ? SIZE_MAX : kMostNameColumns);
      for (const std::string& line : core::viz::wrapped(printable(list), kLineColumns - 4, SIZE_MAX))
        text_ += "    " + line + "\n";
    }
    if (listed < fates.size()) text_ += fmt::format("  and {} more (--all lists them)\n", fates.size() - listed);
  }

  void write_determinism() { text_ += "\n" + to_text(report_.determinism); }

  void write_refusals() {
    std::vector<const Remark*> refusals;
    for (const Remark& remark : report_.remarks) {
      if (remark.refusal) refusals.push_back(&remark);
    }
    std::ranges::stable_sort(refusals, std::ranges::greater(), [](const Remark* remark) {
      // An ordered column loop is the cause of most that follows. The outer ones come first as they are.
      return remark->refusal && remark->refusal->remedy.find("--independent") != std::string::npos ? HUGE_VAL
                                                                                                   : remark->bytes;
    });
    text_ += "\n" +
             inked(Ink::Bold, refusals.empty() ? "Nothing was refused." : "Left undone, by the traffic it costs") +
             "\n";
    std::size_t listed = 0;
    const auto has_room = [&] {
      return listed == 0 || (listed < kMostRefusals && std::ranges::count(text_, '\n') < kLinesBeforeLastRefusal);
    };
    while (listed < refusals.size() && (style_.complete || has_room())) write_refusal(*refusals[listed++]);
    if (listed < refusals.size()) {
      text_ += fmt::format("\nand {} more, none costlier (--all lists them)\n", refusals.size() - listed);
    }
  }

  void write_refusal(const Remark& remark) {
    const Refusal& refusal = *remark.refusal;
    const core::viz::Advice advice = core::viz::advice_on(refusal.reason, refusal.remedy);
    text_ += "\n";
    write_entry(cost_text(remark), Ink::Yellow, message_of(remark), Ink::Bold);
    write_source(remark);
    write_entry("why", Ink::Faint, fmt::format("{} [{}]", advice.why, refusal.reason));
    const std::size_t listed =
        style_.complete ? refusal.accesses.size() : std::min(refusal.accesses.size(), kMostAccesses);
    for (const auto& [access, place] : std::span(refusal.accesses).first(listed))
      write_entry("", Ink::Plain, access + " at " + place_text(place));
    if (listed < refusal.accesses.size())
      write_entry("", Ink::Plain, fmt::format("and {} more", refusal.accesses.size() - listed));
    if (!refusal.witness.empty()) write_entry("", Ink::Plain, "for example " + refusal.witness);
    write_entry("to lift", Ink::Faint, advice.remedy, refusal.remedy.empty() ? Ink::Plain : Ink::Green);
  }

  // The lines of the accesses say more than those of the loops around them.
  void write_source(const Remark& remark) {
    std::vector<Place> places;
    for (const Refusal::Access& access : remark.refusal->accesses) places.push_back(access.place);
    write_places(places.empty() ? remark.places : places);
  }

  void write_places(const std::vector<Place>& places) {
    std::vector<std::string> written;
    for (const Place& place : places) {
      const std::string where = printable(place_text(place));
      if (place.line == 0 || written.size() == kMostPlaces || std::ranges::count(written, where) > 0) continue;
      const std::size_t room = kLineColumns - kMarginColumns - std::min(kLineColumns / 2, columns(where) + 2);
      const std::string source = core::viz::elided(printable(place.source), room);
      text_ += inked(Ink::Faint, fmt::format("{:>{}}  ", written.empty() ? "at" : "", kMarginColumns - 2));
      text_ += inked(Ink::Cyan, where) + (source.empty() ? "" : "  " + source) + "\n";
      written.push_back(where);
    }
  }

  static std::string cost_text(const Remark& remark) { return remark.bytes > 0 ? bytes_text(remark.bytes) : "-"; }

  static std::string message_of(const Remark& remark) {
    std::string message = remark.message;
    for (const Place& place : remark.places) message = core::viz::without_folder(std::move(message), place.file);
    return message;
  }

  const Report& report_;
  TextStyle style_;
  std::string text_;
};

}  // namespace

std::string to_text(const Report& report, const TextStyle& style) { return ReportWriter(report, style).write(); }

std::string to_text(const Verdict& verdict) {
  const std::string rule =
      verdict.tolerance == 0 ? "bit for bit" : fmt::format("within a relative {}", verdict.tolerance);
  if (!verdict.passed) {
    return fmt::format("the results do not agree {}: {}\ncause: {}\n", rule, verdict.difference, verdict.cause);
  }
  const std::string weak = verdict.not_a_number == 0 ? "" : fmt::format(" ({} of them are NaN)", verdict.not_a_number);
  return fmt::format(
      "{} elements agree {}{}{}{}\n", verdict.compared, verdict.against_original ? "with the original " : "", rule,
      weak, verdict.was_declined ? ", but on these inputs the original serves the call, which shows little" : "");
}

}  // namespace sdfuse
