#ifndef ENGINE_H
#define ENGINE_H

enum { ENGINE_SIDE = 84 };

typedef struct engine engine;

// engine_create returns NULL, with errno set and the culprit's name in *failed.
engine *engine_create(const char *asset_dir, unsigned long seed, const char **failed);
// engine_step draws ENGINE_SIDE rows of RGB pixels, and returns the reward.
double engine_step(engine *e, int action, unsigned char *pixels);
void engine_destroy(engine *e);

#endif
