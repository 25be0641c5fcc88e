// Threads. Work is cut into parts by its size and the thread setting alone, never by timing or by
// how many threads the system grants, so results repeat.
#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>

namespace schuss {

struct Range {
  std::int64_t begin = 0, end = 0;

  std::int64_t size() const { return end - begin; }
};

// 0 stands for the cores available.
inline int thread_count(int asked) { return asked > 0 ? asked : omp_get_max_threads(); }

// How many threads repay their start, for work that touches `bytes`.
inline int parts_for(std::int64_t bytes, int threads, std::int64_t least_bytes = 256 << 10) {
  return int(std::clamp<std::int64_t>(bytes / least_bytes, 1, threads));
}

// One of `parts` even shares of [0, size), cut at multiples of `unit`.
inline Range share(std::int64_t size, int part, int parts, std::int64_t unit = 1) {
  const std::int64_t units = (size + unit - 1) / unit;
  return {std::min(size, units * part / parts * unit),
          std::min(size, units * (part + 1) / parts * unit)};
}

// Calls work(range, part) for each share of [0, size). `work` must not throw.
template <class Work>
void parallel_for(std::int64_t size, int parts, const Work& work) {
  if (parts == 1) return work(Range{0, size}, 0);
#pragma omp parallel for schedule(static) num_threads(parts)
  for (int part = 0; part < parts; ++part) work(share(size, part, parts), part);
}

// Threads that go through phases in lockstep, for work too short to start them each time.
class Crew {
 public:
  // Every thread calls work(crew).
  template <class Work>
  static void run(int parts, const Work& work) {
    Meeting meeting;
    if (parts == 1) return work(Crew(meeting, 1, 0, 1));
#pragma omp parallel num_threads(parts)
    work(Crew(meeting, parts, omp_get_thread_num(), omp_get_num_threads()));
  }

  // Calls work(part) for this thread's parts, then waits for the others.
  template <class Work>
  void phase(const Work& work) const {
    for (int part = thread_; part < parts_; part += threads_) work(part);
    if (threads_ > 1) wait();
  }

 private:
  struct Meeting {
    alignas(64) std::atomic<std::int64_t> arrivals{0};
  };

  Crew(Meeting& meeting, int parts, int thread, int threads)
      : meeting_(meeting), parts_(parts), thread_(thread), threads_(threads) {}

  // OpenMP's barrier spins for milliseconds, which is ruinous when cores are shared.
  void wait() const {
    const std::int64_t goal = (meeting_.arrivals.fetch_add(1) / threads_ + 1) * threads_;
    for (std::int64_t spins = 0; meeting_.arrivals.load() < goal; ++spins) {
      if (spins > 4000) std::this_thread::yield();
    }
  }

  Meeting& meeting_;
  int parts_, thread_, threads_;
};

}  // namespace schuss
