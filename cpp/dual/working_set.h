// Chooses the variables that the next round optimises.
#pragma once

#include <cstdint>
#include <vector>

#include "dual/state.h"

namespace widemargin {

class WorkingSet {
 public:
  explicit WorkingSet(const Problem& problem) : is_member_(problem.size()) {}

  // Keeps the newest free members, up to half of `room` (or takes every free variable, if
  // `all_free`), and fills up with violators from both ends of each group.
  // Returns the extremes over `active`, whose variables are always members.
  Extremes choose(const State& state, Indices active, std::size_t room, bool all_free);

  Indices members() const { return members_; }
  bool contains(Index variable) const { return is_member_[variable]; }

 private:
  struct Candidate {
    double key;
    Index variable;
    bool operator<(const Candidate& other) const {
      return key < other.key || (key == other.key && variable < other.variable);
    }
  };

  // The lowest keys of a stream, found in linear time. Most fail one comparison with `cutoff`.
  struct Shortlist {
    std::vector<Candidate> candidates;
    std::size_t wanted;
    double cutoff;
    Candidate worst;  // by its true key, which scattering does not touch

    void reset(std::size_t count);
    void offer(double key, Index variable, double weight);
    void trim();
  };

  bool newcomers_were_idle(const State& state) const;
  void keep_free(const State& state, Indices active, std::size_t room, bool all_free);
  void add_violators(const State& state, Indices active, std::size_t room, bool scatter);
  void admit(Index variable);

  std::vector<Index> members_;  // oldest first
  std::vector<std::uint8_t> is_member_;
  std::vector<double> newcomers_beta_;  // when they were chosen; they are the last members
  std::uint32_t round_ = 0;
  Shortlist risers_[kGroups], fallers_[kGroups];
};

}  // namespace widemargin
