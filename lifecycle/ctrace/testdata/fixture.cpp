#include <cstdlib>

namespace physics {
struct alignas(64) Body {
  double mass[8];
};

struct World {
  Body *volatile last = nullptr;
  void spawn(int) { last = new Body; }
};
} // namespace physics

extern "C" int leak_object(int arg) {
  static physics::World world;
  world.spawn(arg);
  return 0;
}

extern "C" int leak_array(int) { return new char[100] != nullptr; }

extern "C" int use_the_heap(int) {
  void *blocks[64];
  for (auto &block : blocks) {
    block = reallocarray(malloc(1 << 20), 3, 1 << 20);
  }
  for (auto block : blocks) {
    free(block);
  }
  return 0;
}
