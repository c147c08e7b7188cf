//go:build cgo && linux

#include "codec.h"

#include <stdlib.h>

enum { PIXELS = 64 * 64, TABLE = 8 << 20 };

static unsigned char *gamma_table;

void codec_load(void) {
  gamma_table = malloc(TABLE);
  for (int i = 0; gamma_table != NULL && i < TABLE; i++) {
    gamma_table[i] = i & 0xff;
  }
}

// This is kept out of line only so that the example has a stack to show.
static __attribute__((noinline)) float *decode_pixels(const unsigned char *image, size_t size) {
  float *pixels = malloc(PIXELS * sizeof *pixels);
  for (size_t i = 0; pixels != NULL && i < PIXELS; i++) {
    pixels[i] = i < size ? gamma_table[image[i]] : 0;
  }
  return pixels;
}

int codec_brightness(const unsigned char *image, size_t size) {
  float *pixels = gamma_table != NULL ? decode_pixels(image, size) : NULL;
  if (pixels == NULL || size < PIXELS) {
    return -1; // This is the leak: the pixels of a short image are never freed.
  }
  float sum = 0;
  for (int i = 0; i < PIXELS; i++) {
    sum += pixels[i];
  }
  free(pixels);
  return sum / PIXELS;
}
