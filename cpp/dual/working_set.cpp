// The worst violators tend to lie together, and moving a few of them satisfies the rest. When most
// newcomers turn out idle, the next round *scatters*: it ranks each violation after a pseudo-random
// discount, and so draws from everywhere. On low-rank kernels that saves most of the rounds.
#include "dual/working_set.h"

#include <algorithm>
#include <bit>

namespace widemargin {
namespace {

// One of 1, 1/2, ..., 2^-31, by Fibonacci hashing.
double discount(Index variable, std::uint32_t round) {
  const std::uint64_t halvings = (variable + round * 7919u) * 2654435769u >> 27;
  return std::bit_cast<double>((1023 - halvings) << 52);
}

}  // namespace

void WorkingSet::Shortlist::reset(std::size_t count) {
  candidates.clear();
  wanted = count;
  cutoff = kInfinite;
  worst = {kInfinite, -1};
}

void WorkingSet::Shortlist::offer(double key, Index variable, double weight) {
  if (key < worst.key) worst = {key, variable};
  key = std::max(key, key * weight);  // a violator's key is negative, and stays so
  if (key >= cutoff) return;
  candidates.push_back({key, variable});
  if (candidates.size() == 3 * wanted) trim();
}

void WorkingSet::Shortlist::trim() {
  if (candidates.size() <= wanted) return;
  std::nth_element(candidates.begin(), candidates.begin() + (wanted - 1), candidates.end());
  candidates.resize(wanted);
  cutoff = candidates.back().key;
}

void WorkingSet::admit(Index variable) {
  if (!is_member_[variable]) members_.push_back(variable);
  is_member_[variable] = true;
}

bool WorkingSet::newcomers_were_idle(const State& state) const {
  const Indices newcomers = Indices(members_).last(newcomers_beta_.size());
  std::size_t moved = 0;
  for (std::size_t k = 0; k < newcomers.size(); ++k) {
    moved += state.beta[newcomers[k]] != newcomers_beta_[k];
  }
  return moved < 0.4 * newcomers.size();
}

void WorkingSet::keep_free(const State& state, Indices active, std::size_t room, bool all_free) {
  for (const Index i : members_) is_member_[i] = false;
  if (all_free) members_.assign(active.begin(), active.end());
  std::erase_if(members_, [&](Index i) { return !state.is_free(i); });
  const std::size_t most = all_free ? room : room / 2;
  if (members_.size() > most) members_.erase(members_.begin(), members_.end() - most);
  for (const Index i : members_) is_member_[i] = true;
}

void WorkingSet::add_violators(const State& state, Indices active, std::size_t room, bool scatter) {
  // The free members agree on a gradient, which is the best guess at their group's multiplier.
  double levels[kGroups] = {};
  for (const Index i : members_) levels[state.group(i)] = state.gradient[i];

  const int groups = state.problem.groups.empty() ? 1 : kGroups;
  const std::size_t share = std::max<std::size_t>((room - members_.size()) / (2 * groups), 2) - 1;
  for (int g = 0; g < groups; ++g) risers_[g].reset(share), fallers_[g].reset(share);
  for (const Index i : active) {
    const int g = state.group(i);
    const double rise = state.rise_key(i) - levels[g], fall = levels[g] - state.fall_key(i);
    if (((rise >= risers_[g].cutoff) & (fall >= fallers_[g].cutoff)) || is_member_[i]) continue;
    const double weight = scatter ? discount(i, round_) : 1;
    risers_[g].offer(rise, i, weight);
    fallers_[g].offer(fall, i, weight);
  }

  const std::size_t kept = members_.size();
  for (int g = 0; g < groups; ++g) {
    for (Shortlist* list : {&risers_[g], &fallers_[g]}) {
      list->trim();
      for (const Candidate& candidate : list->candidates) admit(candidate.variable);
      if (list->worst.variable >= 0) admit(list->worst.variable);
    }
  }
  // The order that nth_element leaves differs between standard libraries.
  std::sort(members_.begin() + kept, members_.end());
  for (const Index i : Indices(members_).subspan(kept)) newcomers_beta_.push_back(state.beta[i]);
}

Extremes WorkingSet::choose(const State& state, Indices active, std::size_t room, bool all_free) {
  const bool scatter = newcomers_were_idle(state);
  newcomers_beta_.clear();
  ++round_;
  keep_free(state, active, room, all_free);
  if (active.size() <= room) {
    for (const Index i : active) admit(i);
  } else {
    add_violators(state, active, room, scatter);
  }
  Extremes extremes;
  for (const Index i : members_) state.include(extremes, i);
  return extremes;
}

}  // namespace widemargin
