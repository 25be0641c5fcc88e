// This file is never instrumented: its own bookkeeping is shared between fibres by design. It
// tells the sanitizers about each switch and each barrier instead.
#include "tests/emulator/threads.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <cstring>
#include <memory>
#include <vector>

#include "tests/emulator/emulator.hpp"

// Weak, so that one object serves every build: they are null without the sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, std::size_t);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, std::size_t*);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned);
[[gnu::weak]] void __tsan_switch_to_fiber(void*, unsigned);
[[gnu::weak]] void __tsan_acquire(void*);
[[gnu::weak]] void __tsan_release(void*);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace schuss::emulator {

Current current;

namespace {

namespace context = boost::context;

constexpr std::size_t kStackBytes = 128 << 10;
constexpr unsigned kWarp = 32;
constexpr unsigned kThreadsAlive = 1024;  // in a launch that is not cooperative

// A stack that can run, as the sanitizers know it.
struct Identity {
  const void* stack = nullptr;
  std::size_t stack_bytes = 0;
  void* tsan = nullptr;
  void* asan_state = nullptr;
};

struct Thread {
  Identity identity;
  context::fiber self, scheduler;
  Current place;
  unsigned slot = 0;  // among the threads alive
  Thread* next_waiting = nullptr;
  std::array<Copy, 128> copies{};  // a ring, in which a null destination ends a group
  std::size_t oldest_copy = 0, next_copy = 0;
  int groups = 0;
};

struct Barrier {
  unsigned arrived = 0, generation = 0;
  int line = 0;
  Thread* waiting = nullptr;
  // Generations alternate, or a thread that runs ahead would seem to precede those still leaving.
  std::array<std::uint64_t, 2> clocks{};
};

struct Warp {
  Barrier barrier;
  std::array<std::array<std::uint64_t, kWarp>, 2> offered{};
};

// The blocks that are alive together.
struct Wave {
  Entry entry = nullptr;
  const void* job = nullptr;
  gpu::Launch shape{};
  std::vector<Warp> warps;
  std::vector<Barrier> blocks;
  Barrier grid;
  std::vector<Thread*> ready;
  std::size_t ready_count = 0, finished = 0;
  std::uint64_t started = 0, ended = 0;  // clocks shared with the host
};

Wave wave;
Identity host;
Thread* running = nullptr;

void release(void* clock) {
  if (__tsan_release != nullptr) __tsan_release(clock);
}

void acquire(void* clock) {
  if (__tsan_acquire != nullptr) __tsan_acquire(clock);
}

void arrive(Identity& self) {
  if (__sanitizer_finish_switch_fiber == nullptr) return;
  const bool from_host = &self != &host;
  __sanitizer_finish_switch_fiber(self.asan_state, from_host ? &host.stack : nullptr,
                                  from_host ? &host.stack_bytes : nullptr);
}

void switch_to(context::fiber& target, const Identity& to, Identity& from) {
  constexpr unsigned kNoSync = 1;  // a switch must not order the two threads
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(&from.asan_state, to.stack, to.stack_bytes);
  }
  if (__tsan_switch_to_fiber != nullptr) __tsan_switch_to_fiber(to.tsan, kNoSync);
  target = std::move(target).resume();
  arrive(from);
}

void yield() { switch_to(running->scheduler, host, running->identity); }

// Fibres are kept for later launches: making one is slow, most of all under ThreadSanitizer.
[[noreturn]] void serve(Thread& thread) {
  arrive(thread.identity);
  while (true) {
    acquire(&wave.started);
    wave.entry(wave.job);
    for (; thread.oldest_copy < thread.next_copy; ++thread.oldest_copy) {
      if (thread.copies[thread.oldest_copy % thread.copies.size()].to != nullptr) {
        fault("a thread ended with a copy in flight");
      }
    }
    thread.groups = 0;
    release(&wave.ended);
    ++wave.finished;
    yield();
  }
}

struct KeepStack {
  void deallocate(context::stack_context&) const {}
};

Thread* make_thread() {
  auto* thread = new Thread;
  void* stack = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (stack == MAP_FAILED) fault("the host has no memory for another thread");
  thread->identity = {stack, kStackBytes,
                      __tsan_create_fiber != nullptr ? __tsan_create_fiber(0) : nullptr};
  context::stack_context whole;
  whole.size = kStackBytes;
  whole.sp = static_cast<char*>(stack) + kStackBytes;
  thread->self =
      context::fiber(std::allocator_arg, context::preallocated(whole.sp, whole.size, whole),
                     KeepStack{}, [thread](context::fiber&& scheduler) -> context::fiber {
                       thread->scheduler = std::move(scheduler);
                       serve(*thread);
                     });
  return thread;
}

Thread& pooled_thread(std::size_t slot) {
  static auto* pool = new std::vector<Thread*>;  // never freed: the fibres never end
  if (slot == pool->size()) pool->push_back(make_thread());
  return *(*pool)[slot];
}

// Newly woken threads go first, so that each runs as far ahead of the rest as barriers allow.
Thread& next_ready() {
  Thread** ready = wave.ready.data();
  const std::size_t last = --wave.ready_count;
  if (settings().order == Order::random) {
    const std::size_t reach = draw(16) == 0 ? last : std::min<std::size_t>(last, 2 * kWarp);
    std::swap(ready[last], ready[last - draw(reach + 1)]);
  }
  return *ready[last];
}

// Sorts the threads woken since `first`.
void put_in_order(std::size_t first) {
  const Order order = settings().order;
  if (order == Order::random) return;
  std::sort(wave.ready.data() + first, wave.ready.data() + wave.ready_count,
            [order](Thread* a, Thread* b) {
              return order == Order::forward ? a->slot > b->slot : a->slot < b->slot;
            });
}

void meet(Barrier& barrier, unsigned members, int line, bool orders_memory) {
  if (barrier.arrived++ == 0) barrier.line = line;
  if (barrier.line != line) fault("divergent barrier: threads wait at different places");
  void* clock = &barrier.clocks[barrier.generation % 2];
  if (orders_memory) release(clock);
  running->next_waiting = barrier.waiting;
  barrier.waiting = running;
  if (barrier.arrived == members) {
    const std::size_t first = wave.ready_count;
    for (; barrier.waiting != nullptr; barrier.waiting = barrier.waiting->next_waiting) {
      wave.ready[wave.ready_count++] = barrier.waiting;
    }
    put_in_order(first);
    barrier.arrived = 0;
    ++barrier.generation;
  }
  yield();
  if (orders_memory) acquire(clock);
}

void run_wave(unsigned first_block, unsigned blocks) {
  const gpu::Launch& shape = wave.shape;
  const unsigned threads = blocks * shape.threads;
  std::vector<std::vector<std::byte>> shared(blocks,
                                             std::vector(shape.shared_bytes, std::byte{0xFF}));
  wave.warps.assign(threads / kWarp, {});
  wave.blocks.assign(blocks, {});
  wave.ready.resize(threads);
  for (unsigned slot = 0; slot < threads; ++slot) {
    Thread& thread = pooled_thread(slot);
    const unsigned block = slot / shape.threads;
    thread.slot = slot;
    thread.place = {{slot % shape.threads}, {first_block + block}, {shape.threads},
                    {shape.blocks},         shared[block].data(),  shape.shared_bytes};
    wave.ready[slot] = &thread;
  }
  wave.ready_count = threads;
  wave.finished = 0;
  put_in_order(0);

  release(&wave.started);
  while (wave.ready_count > 0) {
    running = &next_ready();
    current = running->place;
    switch_to(running->self, running->identity, host);
  }
  if (wave.finished < threads)
    fault("divergent barrier: some threads wait for others that never come");
  acquire(&wave.ended);
}

void push_copy(const Copy& copy) {
  Thread& thread = *running;
  if (thread.next_copy - thread.oldest_copy == thread.copies.size())
    fault("too many copies in flight");
  thread.copies[thread.next_copy++ % thread.copies.size()] = copy;
}

}  // namespace

void run_grid(Entry entry, const void* job, const gpu::Launch& shape) {
  if (__tsan_get_current_fiber != nullptr) host.tsan = __tsan_get_current_fiber();
  wave.entry = entry;
  wave.job = job;
  wave.shape = shape;
  const unsigned together = shape.cooperative ? shape.blocks : kThreadsAlive / shape.threads;
  for (unsigned first = 0; first < shape.blocks; first += together) {
    run_wave(first, std::min(together, shape.blocks - first));
  }
}

void barrier(Scope scope, int line) {
  const gpu::Launch& shape = wave.shape;
  if (scope == Scope::warp)
    return meet(wave.warps[running->slot / kWarp].barrier, kWarp, line, true);
  if (scope == Scope::block) {
    return meet(wave.blocks[running->slot / shape.threads], shape.threads, line, true);
  }
  if (!shape.cooperative) fault("a grid barrier needs a cooperative launch");
  meet(wave.grid, shape.blocks * shape.threads, line, true);
}

// A shuffle moves values between lanes, but does not order their memory accesses.
std::uint64_t shuffle(std::uint64_t bits, unsigned source_lane, int line) {
  Warp& warp = wave.warps[running->slot / kWarp];
  auto& offered = warp.offered[warp.barrier.generation % 2];
  offered[running->slot % kWarp] = bits;
  meet(warp.barrier, kWarp, line, false);
  return offered[source_lane % kWarp];
}

void start_copy(Copy copy) { push_copy(copy); }

void commit_copies() {
  push_copy({});
  ++running->groups;
}

bool next_due_copy(int pending_groups, Copy& copy) {
  Thread& thread = *running;
  while (thread.groups > pending_groups) {
    copy = thread.copies[thread.oldest_copy++ % thread.copies.size()];
    if (copy.to != nullptr) return true;
    --thread.groups;
  }
  return false;
}

}  // namespace schuss::emulator
