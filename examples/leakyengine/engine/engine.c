//go:build linux

// A toy game engine with a flaw that real ones have: each instance opens four asset files and
// maps some shared memory, and engine_destroy releases none of that.

#include "engine.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// Real loaders are too large to be inlined, and are called from other files.
#define LOADER __attribute__((noinline))

enum { ROW = ENGINE_SIDE * 3, FRAME = ENGINE_SIDE * ROW };

struct engine {
  const char *dir;
  char path[PATH_MAX];
  int level, textures;
  FILE *sounds, *scripts;
  unsigned char *frame;
  unsigned long position;
};

static const char *asset(engine *e, const char *name) {
  snprintf(e->path, sizeof e->path, "%s/%s", e->dir, name);
  return e->path;
}

LOADER int load_level(engine *e) {
  e->level = open(asset(e, "level.pk3"), O_RDONLY);
  return e->level >= 0;
}

LOADER int load_textures(engine *e) {
  e->textures = openat(AT_FDCWD, asset(e, "textures.pk3"), O_RDONLY);
  return e->textures >= 0;
}

LOADER int load_sounds(engine *e) {
  e->sounds = fopen(asset(e, "sounds.pk3"), "rb");
  return e->sounds != NULL;
}

LOADER int load_scripts(engine *e) {
  e->scripts = fopen(asset(e, "scripts.pk3"), "r");
  return e->scripts != NULL;
}

LOADER int map_framebuffer(engine *e) {
  e->frame = mmap(NULL, FRAME, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return e->frame != MAP_FAILED;
}

engine *engine_create(const char *asset_dir, unsigned long seed, const char **failed) {
  engine *e = calloc(1, sizeof *e);
  if (e == NULL) {
    *failed = "its state";
    return NULL;
  }
  e->dir = asset_dir;
  e->position = seed;
  *failed = !load_level(e)        ? "level.pk3"
            : !load_textures(e)   ? "textures.pk3"
            : !load_sounds(e)     ? "sounds.pk3"
            : !load_scripts(e)    ? "scripts.pk3"
            : !map_framebuffer(e) ? "its framebuffer"
                                  : NULL;
  if (*failed != NULL) {
    int cause = errno;
    free(e);
    errno = cause;
    return NULL;
  }
  return e;
}

double engine_step(engine *e, int action, unsigned char *pixels) {
  e->position += (unsigned)action + 1;
  unsigned long row = e->position % ENGINE_SIDE;
  ssize_t drawn = pread(e->textures, e->frame + row * ROW, ROW, (off_t)(e->position % 256));
  for (int i = 0; i < FRAME; i++) {
    pixels[i] = e->frame[i];
  }
  return drawn > 0 && row == 0;
}

void engine_destroy(engine *e) { free(e); }
