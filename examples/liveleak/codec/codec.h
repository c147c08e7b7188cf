#ifndef CODEC_H
#define CODEC_H

#include <stddef.h>

// codec_load fills the tables, which are kept for life.
void codec_load(void);
// codec_brightness returns the mean of an image of 64 by 64 pixels, or -1 if it is cut short.
int codec_brightness(const unsigned char *image, size_t size);

#endif
