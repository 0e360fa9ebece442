#include <algorithm>

#include "kernel/matrix.h"
#include "kernel/packing.h"
#include "kernel/recipe.h"
#include "simd/dispatch.h"

namespace widemargin {
namespace {

constexpr std::size_t kChunkRows = 192;  // the rows of one task; a multiple of the tile height

// Panels used together stay in the second-level cache, and their sum stays accurate in floats.
constexpr std::size_t kMostPanels = 8;
constexpr std::size_t kMostPanelBytes = 512 << 10;

Indices slice(Indices all, std::size_t first, std::size_t size) {
  return all.subspan(first, std::min(size, all.size() - first));
}

template <class T>
class ComputedMatrix final : public KernelMatrix<T> {
 public:
  ComputedMatrix(const Kernel& kernel, const Points& points, Team& team)
      : points_(points),
        recipe_(kernel, points, Purpose::kTraining),
        team_(team),
        desks_(team.size()) {
    this->epsilon = recipe_.epsilon;
    this->cycles = recipe_.cycles;
    // The floats are the one packed copy. Doubles are converted as they are needed, if at all.
    resident_ = sizeof(T) == sizeof(float) || !RowBatch<T>::copies(points, recipe_);
    if (resident_) all_.load_all(points, recipe_, team);
    this->scales.resize(points.count);
    for (Index i = 0; i < static_cast<Index>(points.count); ++i) {
      this->scales[i] = recipe_.scale(resident_ ? all_.rows()[i].norm : fetch({&i, 1})[0].norm);
    }
  }

  // Computes the lower triangle, and mirrors each piece while it is still in the nearest cache.
  void square(Indices points, T* out, std::size_t stride) const override {
    sweep(points, points, [&](const Piece& piece) {
      const std::size_t top = piece.first_row, bottom = top + piece.height();
      piece.for_each_panel([&](std::size_t left, PanelView<T> panel) {
        if (left >= bottom) return;
        panel.lanes = static_cast<int>(std::min<std::size_t>(panel.lanes, bottom - left));
        T* const corner = out + top * stride + left;
        ops_.evaluate(recipe_.formula, piece.rows.data(), piece.height(), panel, corner, stride);
        const int mirrored =
            left < top ? static_cast<int>(std::min<std::size_t>(panel.lanes, top - left)) : 0;
        ops_.transpose(corner, stride, piece.height(), mirrored, out + left * stride + top, stride);
      });
    });
  }

  void long_rows(Indices sources, Indices targets, std::span<T* const> out) const override {
    sweep(sources, targets, [&](const Piece& piece) {
      constexpr int kHeight = 48;
      alignas(64) T tile[kHeight * kLanes<T>] = {}, turned[kHeight * kLanes<T>];
      piece.for_each_panel([&](std::size_t source, const PanelView<T>& panel) {
        for (int top = 0; top < piece.height(); top += kHeight) {
          const int height = std::min(kHeight, piece.height() - top);
          ops_.evaluate(recipe_.formula, &piece.rows[top], height, panel, tile, kLanes<T>);
          ops_.transpose(tile, kLanes<T>, kHeight, round_up(panel.lanes, kPad<T>), turned, kHeight);
          for (int lane = 0; lane < panel.lanes; ++lane) {
            std::copy_n(turned + lane * kHeight, height,
                        out[source + lane] + piece.first_row + top);
          }
        }
      });
    });
  }

  void accumulate(Indices sources, Values weights, Indices targets, double* out) const override {
    std::vector<T> padded(round_up(weights.size(), kLanes<T>));
    std::ranges::transform(weights, padded.begin(), [](double w) { return static_cast<T>(w); });
    sweep(sources, targets, [&](const Piece& piece) {
      alignas(64) T partial[kChunkRows * kPad<T>];
      std::fill_n(partial, piece.rows.size() * kPad<T>, T{0});
      piece.for_each_panel([&](std::size_t source, const PanelView<T>& panel) {
        ops_.weigh(recipe_.formula, piece.rows.data(), piece.height(), panel, &padded[source],
                   partial);
      });
      ops_.fold(partial, piece.height(), out + piece.first_row);
    });
  }

 private:
  // One thread's scratch space. Other threads read its panels while they help it.
  struct Desk {
    Panel<T> panels[kMostPanels];
    LineMap map;
    RowBatch<T> converted;
    std::vector<Row<T>> gathered;
  };

  // One task: a chunk of rows against a few panels.
  struct Piece {
    std::span<const Row<T>> rows;
    std::size_t first_row;
    std::span<const Panel<T>> panels;
    std::size_t first_lane;
    LineMap& map;

    int height() const { return static_cast<int>(rows.size()); }

    template <class Use>
    void for_each_panel(Use use) const {
      for (std::size_t k = 0; k < panels.size(); ++k) {
        panels[k].with_view(map, [&](const auto& view) { use(first_lane + k * kLanes<T>, view); });
      }
    }
  };

  Desk& own_desk() const { return desks_[Team::member()]; }

  // The result is valid until this thread's next call.
  std::span<const Row<T>> fetch(Indices chosen) const {
    Desk& desk = own_desk();
    if (!resident_) {
      desk.converted.load(points_, recipe_, chosen);
      return desk.converted.rows();
    }
    desk.gathered.resize(chosen.size());
    std::ranges::transform(chosen, desk.gathered.begin(), [&](Index i) { return all_.rows()[i]; });
    return desk.gathered;
  }

  // Packs as many of `lanes` as belong together.
  std::span<const Panel<T>> pack(Indices lanes) const {
    const double values = kLanes<T> * points_.mean_length();
    const double lines = std::clamp<double>(values, 1, points_.features + 1);
    const double bytes = sizeof(T) * lines * (recipe_.only_value != 0 ? kTallyWords : kLanes<T>);
    const std::size_t count = std::min({divide_up(lanes.size(), kLanes<T>), kMostPanels,
                                        static_cast<std::size_t>(1 + kMostPanelBytes / bytes)});
    Panel<T>* const panels = own_desk().panels;
    team_.share(count, count * values * (points_.sparse() ? 15 : 2), [&](std::size_t k) {
      panels[k].pack(fetch(slice(lanes, k * kLanes<T>, kLanes<T>)), points_, recipe_,
                     own_desk().map);
    });
    return {panels, count};
  }

  template <class Work>
  void sweep(Indices lanes, Indices rows, Work work) const {
    for (std::size_t first_lane = 0; first_lane < lanes.size() && !rows.empty();) {
      const std::span<const Panel<T>> panels = pack(lanes.subspan(first_lane));
      const std::size_t width = std::min(panels.size() * kLanes<T>, lanes.size() - first_lane);
      // Few rows are cut finer, to keep the team busy. The cut has no effect on any row's result.
      const std::size_t chunk = rows.size() < 4 * kChunkRows * team_.size() ? 48 : kChunkRows;
      const double cycles = recipe_.cycles * width * rows.size();
      team_.share(divide_up(rows.size(), chunk), cycles, [&](std::size_t k) {
        work({fetch(slice(rows, k * chunk, chunk)), k * chunk, panels, first_lane, own_desk().map});
      });
      first_lane += width;
    }
  }

  const Points points_;
  const Recipe<T> recipe_;
  const TypedOps<T>& ops_ = ops_for<T>();
  Team& team_;
  bool resident_;
  RowBatch<T> all_;
  mutable std::vector<Desk> desks_;
};

}  // namespace

template <class T>
std::unique_ptr<KernelMatrix<T>> computed_matrix(const Kernel& kernel, const Points& points,
                                                 Team& team) {
  return std::make_unique<ComputedMatrix<T>>(kernel, points, team);
}

template std::unique_ptr<KernelMatrix<float>> computed_matrix(const Kernel&, const Points&, Team&);
template std::unique_ptr<KernelMatrix<double>> computed_matrix(const Kernel&, const Points&, Team&);

}  // namespace widemargin
