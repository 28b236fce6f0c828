//===- Tuner.cpp - Finds the fastest schedule that is right ---------------===//

#include "Tuner.h"

#include <algorithm>

using namespace nnmlir;

/// Empty for a candidate with which nothing is known to be wrong.
static std::string faultOf(const Outcome &candidate) {
  if (candidate.isWrong())
    return "wrong result: " + candidate.verdict->mismatch;
  return candidate.error ? candidate.error->message : "";
}

static std::optional<size_t> findWinner(std::span<Outcome> candidates,
                                        const Rig &rig) {
  auto attempt = [&](const std::function<Status(size_t)> &step, size_t index) {
    if (Status done = step(index); !done)
      candidates[index].error = done.error();
    return candidates[index].succeeded();
  };
  // Of equal times, the one that the cost model prefers wins.
  std::vector<std::pair<double, size_t>> ranking;
  for (size_t i = 0; i < candidates.size() && !rig.isGpuLost(); ++i) {
    if (candidates[i].succeeded() && attempt(rig.time, i))
      ranking.emplace_back(candidates[i].timing->microseconds, i);
    rig.showProgress(i);
  }
  std::ranges::sort(ranking);
  for (auto [microseconds, index] : ranking)
    if (!rig.isGpuLost() && attempt(rig.verify, index))
      return index;
  return std::nullopt;
}

static Status store(const Trial &trial, const Outcome &winner,
                    const TuningFile &file) {
  const Case &subject = *trial.subject;
  Result<TuningEntry> entry =
      TuningEntry::create(subject.request().problem, subject.compileOptions(""),
                          &subject.gpu()->info());
  NN_TRY(entry);
  entry->schedule = winner.schedule;
  entry->defaultSchedule = trial.schedules.front();
  entry->microseconds = winner.timing->microseconds;
  return file.store(*entry);
}

Outcome nnmlir::tune(const Trial &trial, std::span<Outcome> candidates,
                     const Rig &rig, const TuningFile &file) {
  // Then it is the problem that is at fault, and not a schedule.
  if (std::ranges::none_of(candidates, &Outcome::succeeded))
    return candidates.front();

  std::optional<size_t> winner = findWinner(candidates, rig);
  Outcome outcome = winner ? candidates[*winner]
                           : Outcome{.device = candidates.front().device};
  std::vector<std::string> faults;
  for (const Outcome &candidate : candidates) {
    Candidate row = {.schedule = candidate.schedule,
                     .fault = faultOf(candidate)};
    if (!row.fault.empty())
      faults.push_back(
          concat("the schedule ", row.schedule, " failed: ", row.fault));
    else if (candidate.timing)
      row.microseconds = candidate.timing->microseconds;
    outcome.candidates.push_back(std::move(row));
  }
  if (winner) {
    Status stored = store(trial, outcome, file);
    outcome.isWinner = true;
    outcome.tuned = static_cast<bool>(stored);
    if (!stored)
      faults.insert(faults.begin(), stored.error().message);
  }
  if (!faults.empty())
    outcome.error = failedWith(
        faults.front(), faults.size() == 1
                            ? ""
                            : concat(" (and ", faults.size() - 1, " more)"));
  return outcome;
}
