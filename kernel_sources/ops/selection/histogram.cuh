#pragma once

#include "crew.cuh"
#include "pass.cuh"

// Long slices: passes over memory narrow down the keys digit by digit. Once few are left, those go on a short list, and
// one block makes the other passes over that.

namespace kiln::ops::selection {

/// A block's search of its slices. Each warp has all of them, so its votes are the block's, and the crew's too.
template <class T>
struct Search {
  using Key = typename Slice<T>::Key;
  using Found = Table<sizeof(T)>;

  const Slices& slices;
  const Seat& seat;
  Found* tables;
  /// Those of the seat's columns that have a slice.
  int used_columns = min(slices.count - seat.first_slice, static_cast<long long>(seat.columns));
  bool is_idle = seat.column >= used_columns;
  Progress* progress = reinterpret_cast<Progress*>(tables + seat.columns);
  Pass<T> pass{0};

  /// For the search's end, so that what follows from it takes no registers until then.
  __device__ unsigned column_anew() const {
    unsigned thread = 0;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    return thread & (seat.columns - 1);
  }

  __device__ Found& table() const { return tables[seat.column]; }
  __device__ Key known() const { return progress[seat.column].known; }
  __device__ unsigned candidates() const { return is_idle ? 0 : progress[seat.column].candidates; }
  __device__ bool has_at_most(unsigned most) const { return __all_sync(whole_warp, candidates() <= most); }
  /// A pass must have been made, and no other begun.
  __device__ bool is_candidate(Key key, Key known) const { return (key ^ known) >> pass.shift() == 0; }

  /// Each column goes to one warp.
  template <class Work>
  __device__ void for_columns(const Work& work) const {
#pragma unroll 1
    for (int column = threadIdx.x / warp_size; column < used_columns; column += blockDim.x / warp_size) work(column);
  }

  template <class Work>
  __device__ void for_own(const Candidate<Key>* list, unsigned listed, const Work& work) const {
#pragma unroll 1
    for (unsigned place = seat.row; place < listed; place += seat.rows) work(list[place]);
  }

  __device__ void clear() const {
#pragma unroll 2
    for (unsigned i = threadIdx.x; i < used_columns * unsigned{sizeof(Found) / sizeof(uint4)}; i += blockDim.x)
      reinterpret_cast<uint4*>(tables)[i] = {};
    __syncthreads();
  }

  /// Ends a pass whose keys have been counted.
  template <class Crew>
  __device__ void settle(Crew& crew) const {
    __syncthreads();
    for_columns([&](int column) { pass.sum_groups(tables[column]); });
    crew.publish(tables, used_columns, pass.is_last());
    for_columns([&](int column) { pass.advance(progress[column], tables[column], crew, slices); });
    __syncthreads();
  }

  __device__ void begin_next_pass() {
    ++pass.number;
    if constexpr (Pass<T>::skips_digits) {
      const Key open = is_idle ? 0 : progress[seat.column].open;
      while (!pass.is_last() && __all_sync(whole_warp, (open >> pass.shift()) % pass.digits() == 0)) ++pass.number;
    }
    clear();
  }

  /// Returns with the last pass made, or with few enough candidates.
  template <class Crew>
  __device__ void narrow(Portion<T>& portion, Crew& crew, unsigned capacity) {
    clear();
    portion.receive();
    if constexpr (Pass<T>::passes > 1) pass.template count<true>(table(), portion, 0, seat.columns);
    if constexpr (Pass<T>::passes == 1) pass.count_last(table(), portion, 0);
#pragma unroll 1
    while (true) {
      settle(crew);
      if (pass.is_last() || has_at_most(capacity)) return;
      crew.withdraw();
      begin_next_pass();
      if (Pass<T>::passes <= 2 || pass.is_last()) {
        pass.count_last(table(), portion, known());
      } else {
        pass.template count<false>(table(), portion, known(), seat.columns);
      }
    }
  }

  template <class Crew>
  __device__ void list_candidates(Portion<T>& portion, const Crew& crew, Candidate<Key>* lists,
                                  unsigned capacity) const {
    const Key wanted = known();
    portion.template sweep<false>([&] {
      unsigned found = 0;
#pragma unroll
      for (unsigned i = 0; i < Portion<T>::loads; ++i) found |= is_candidate(portion.keys[i], wanted) ? 1 << i : 0;
      for (found &= (1 << portion.distinct()) - 1; found != 0; found &= found - 1) {
        // To index the keys would move them to local memory.
        const unsigned element = portion.element(__ffs(found) - 1);
        const Key key = portion.slice.key_at(element);
        const unsigned column = column_anew();
        lists[column * capacity + atomicAdd(&crew.common(tables + column)->listed, 1)] = {key, element};
      }
    });
  }

  /// Compares each candidate with all.
  __device__ void elect_by_rank(const Candidate<Key>* list, unsigned listed) const {
    const unsigned rank = progress[seat.column].rank;
    for_own(list, listed, [&](const Candidate<Key> own) {
      unsigned below = 0;
      unsigned through = 0;
#pragma unroll 8
      for (unsigned other = 0; other < listed; ++other) {
        below += list[other].key < own.key;
        through += list[other].key <= own.key;
      }
      if (below <= rank && rank < through) atomicMax(&table().winner, ~own.element);
    });
  }

  __device__ void elect_by_passes(const Candidate<Key>* list, unsigned listed) {
    const Cluster alone{1};
#pragma unroll 1
    do {
      begin_next_pass();
      for_own(list, listed, [&](const Candidate<Key>& own) {
        const Key digit = pass.digit_of(own.key, known());
        if (digit < pass.digits()) atomicAdd(&table().counts[digit], 1);
      });
      settle(alone);
    } while (!pass.is_last() && !has_at_most(1));
    for_own(list, listed, [&](const Candidate<Key> own) {
      if (is_candidate(own.key, known())) atomicMax(&table().winner, ~own.element);
    });
  }

  /// For one block. Returns the wanted element.
  __device__ unsigned elect(const Candidate<Key>* list) {
    // Up to here, that is quicker than a pass.
    constexpr unsigned few = 64;
    has_at_most(min(few, seat.rows)) ? elect_by_rank(list, candidates()) : elect_by_passes(list, candidates());
    __syncthreads();
    return ~table().winner;
  }

  /// After the last pass, for a slice's first row.
  template <class Crew>
  __device__ unsigned first_index(const Crew& crew) const {
    if (seat.row > 0 || is_idle) return 0;
    const unsigned place = Pass<T>::first_indices + known() % pass.digits();
    unsigned complement = 0;
    crew.gather(table(), [&](const Found& found) { complement = max(complement, found.counts[place]); });
    return ~complement;
  }

  __device__ void choose(unsigned element) const {
    if (seat.row == 0) Slice<T>::anew(slices, seat.first_slice + column_anew()).choose(element);
  }

  template <class Crew>
  __device__ void run(Crew& crew, const Sharing& sharing, Candidate<Key>* lists) {
    const Slice<T> slice{slices, seat.slice};
    const unsigned begin = blockIdx.y * sharing.share;
    Portion<T> portion{slice, seat, begin, min(sharing.share, slices.length - begin), Pass<T>::passes == 2};
    narrow(portion, crew, sharing.capacity);
    if (Pass<T>::passes <= 2 || pass.is_last()) {
      if (blockIdx.y == 0) choose(first_index(crew));
      return crew.withdraw();
    }
    list_candidates(portion, crew, lists, sharing.capacity);
    crew.meet();
    if (blockIdx.y == 0) choose(elect(lists + column_anew() * sharing.capacity));
  }
};

/// Shared memory has the tables and the progress, and then the short lists unless there is a relay.
template <class T, bool HasRelay>
__global__ void __launch_bounds__(most_histogram_threads)
    histogram(const __grid_constant__ Sharing sharing, const __grid_constant__ Slices slices) {
  using Found = Table<sizeof(T)>;
  using Listed = Candidate<typename Slice<T>::Key>;
  extern __shared__ uint4 memory[];
  const Seat seat{sharing.log2_columns, slices.threads};
  Search<T> search{slices, seat, reinterpret_cast<Found*>(memory)};
  if constexpr (HasRelay) {
    Relay<Found> relay{search.tables, static_cast<Found*>(sharing.tables) + seat.first_slice, slices.count};
    search.run(relay, sharing, static_cast<Listed*>(sharing.lists) + seat.first_slice * sharing.capacity);
  } else {
    const Cluster cluster{gridDim.y};
    Listed* const lists = reinterpret_cast<Listed*>(search.progress + seat.columns);
    search.run(cluster, sharing, cluster.common(lists));
  }
}

}  // namespace kiln::ops::selection
