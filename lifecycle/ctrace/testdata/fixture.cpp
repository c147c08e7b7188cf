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
