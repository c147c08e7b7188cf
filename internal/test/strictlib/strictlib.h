#ifndef STRICTLIB_H
#define STRICTLIB_H

// Objects are numbered from 1. A client's parent is 0.
int strict_create(int parent);
void strict_destroy(int object);
int strict_live(void);

#endif
