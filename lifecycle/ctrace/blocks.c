//go:build linux && !asan && !msan && !tenure_posix

// The table of live blocks, and the list of those that finalizers have freed.

#include "blocks.h"

#if CT_WORKS

#include <string.h>

// A slot is a ct_block in 24 bytes. Its numbers are inverted, so that a search for pointers finds
// none here.
typedef struct __attribute__((packed, aligned(8))) {
  uint64_t key : 48, site : 48, size : 48, serial : 48; // The key is zero in an empty slot.
} slot;

static uint64_t inverse(uint64_t n) { return ~n & 0xffffffffffff; }

static ct_block unpack(const slot *s) {
  return (ct_block){inverse(s->key), inverse(s->size), inverse(s->serial),
                    (ct_site *)(uintptr_t)s->site};
}

// Each shard is a hash table with linear probing. It is between three eighths and three quarters
// full as it grows, so a block costs 32 to 64 bytes.
enum { SHARD_BITS = 6, FIRST_SLOTS = 128 };
static struct shard {
  pthread_mutex_t lock; // glibc's initialiser is all zeros.
  slot *slots;
  size_t room, used;
  int64_t bytes;
} __attribute__((aligned(64))) shards[1 << SHARD_BITS];

#define EACH_SHARD(s) for (struct shard *s = shards; s < shards + (1 << SHARD_BITS); s++)

static uint64_t hash(uint64_t key) {
  uint64_t h = key * 0x9e3779b97f4a7c15;
  return h ^ h >> 32;
}

static struct shard *lock_shard(uint64_t key) {
  struct shard *s = &shards[hash(key) >> (64 - SHARD_BITS)];
  pthread_mutex_lock(&s->lock);
  return s;
}

// find returns where a key is, or the empty slot where it would go.
static slot *find(const struct shard *s, uint64_t key) {
  size_t i = hash(key) & (s->room - 1);
  while (s->slots[i].key != 0 && s->slots[i].key != key) {
    i = (i + 1) & (s->room - 1);
  }
  return &s->slots[i];
}

static int make_room(struct shard *s) {
  if (4 * (s->used + 1) <= 3 * s->room) {
    return 1;
  }
  slot *old = s->slots;
  size_t old_room = s->room, room = old_room != 0 ? 2 * old_room : FIRST_SLOTS;
  slot *slots = ct_alloc(room * sizeof(slot));
  if (slots == NULL) {
    return 0;
  }
  s->slots = slots;
  s->room = room;
  for (size_t i = 0; i < old_room; i++) {
    if (old[i].key != 0) {
      *find(s, old[i].key) = old[i];
    }
  }
  ct_release(old, old_room * sizeof(slot));
  return 1;
}

static void count(struct shard *s, const slot *of, int sign) {
  ct_block b = unpack(of);
  ADD(b.site->blocks, sign);
  ADD(b.site->bytes, sign * (int64_t)b.size);
  STORE(s->bytes, s->bytes + sign * (int64_t)b.size);
  s->used += sign;
}

void ct_insert_block(ct_block b) {
  if (b.site == NULL) {
    return;
  }
  uint64_t key = inverse(b.start);
  struct shard *s = lock_shard(key);
  if (LOAD(ct_heap_on) && make_room(s)) {
    slot *to = find(s, key);
    if (to->key != 0) { // It was freed past the hooks.
      count(s, to, -1);
    }
    *to = (slot){key, (uintptr_t)b.site, inverse(b.size), inverse(b.serial)};
    count(s, to, 1);
  }
  pthread_mutex_unlock(&s->lock);
}

ct_block ct_take_block(uintptr_t start, uint64_t serial) {
  ct_block taken = {0};
  struct shard *s = lock_shard(inverse(start));
  slot *found = s->room != 0 ? find(s, inverse(start)) : NULL;
  if (found != NULL && found->key != 0 && (serial == 0 || inverse(found->serial) == serial)) {
    taken = unpack(found);
    count(s, found, -1);
    // Close the gap, so that no later search stops short.
    size_t mask = s->room - 1, gap = found - s->slots;
    for (size_t i = (gap + 1) & mask; s->slots[i].key != 0; i = (i + 1) & mask) {
      if (((i - hash(s->slots[i].key)) & mask) >= ((i - gap) & mask)) {
        s->slots[gap] = s->slots[i];
        gap = i;
      }
    }
    s->slots[gap] = (slot){0};
  }
  pthread_mutex_unlock(&s->lock);
  return taken;
}

void ct_forget_block(uintptr_t start, uint64_t serial) { ct_take_block(start, serial); }

size_t ct_copy_blocks(ct_block *to, size_t room, uint64_t since) {
  size_t n = 0;
  ct_inside = 1;
  EACH_SHARD(s) {
    pthread_mutex_lock(&s->lock);
    for (size_t i = 0; i < s->room && s->used != 0; i++) {
      if (s->slots[i].key != 0 && inverse(s->slots[i].serial) > since && n++ < room) {
        to[n - 1] = unpack(&s->slots[i]);
      }
    }
    pthread_mutex_unlock(&s->lock);
  }
  ct_inside = 0;
  return n;
}

int64_t ct_live_bytes(void) {
  int64_t bytes = 0;
  EACH_SHARD(s) { bytes += LOAD(s->bytes); }
  return bytes;
}

static struct {
  pthread_mutex_t lock;
  ct_collected *list;
  size_t used, room;
} collected;

void ct_note_collected(ct_block b, int is_root) {
  pthread_mutex_lock(&collected.lock);
  // Blocks count together only if no check could have begun between them.
  size_t i = b.site->collected - 1;
  uint64_t since = LOAD(ct_switched_at);
  if (i >= collected.used || collected.list[i].site != b.site ||
      collected.list[i].serial <= since || b.serial <= since) {
    i = collected.used;
    if (ct_grow((void **)&collected.list, &collected.room, i + 1, sizeof(ct_collected))) {
      collected.list[i] = (ct_collected){b.site, b.serial};
      b.site->collected = ++collected.used;
    }
  }
  if (i < collected.used) {
    collected.list[i].blocks++;
    collected.list[i].bytes += b.size;
    collected.list[i].roots += is_root;
  }
  pthread_mutex_unlock(&collected.lock);
}

size_t ct_copy_collected(ct_collected *to, size_t room) {
  pthread_mutex_lock(&collected.lock);
  size_t n = collected.used;
  if (n != 0 && n <= room) {
    memcpy(to, collected.list, n * sizeof *to);
  }
  pthread_mutex_unlock(&collected.lock);
  return n;
}

void ct_forget_heap(void) {
  EACH_SHARD(s) {
    pthread_mutex_lock(&s->lock);
    for (size_t i = 0; i < s->room && s->used != 0; i++) {
      if (s->slots[i].key != 0) {
        count(s, &s->slots[i], -1);
        s->slots[i] = (slot){0};
      }
    }
    if (s->room > FIRST_SLOTS) { // The smallest is kept, because the next check will want it.
      ct_release(s->slots, s->room * sizeof(slot));
      s->slots = NULL;
      s->room = 0;
    }
    pthread_mutex_unlock(&s->lock);
  }
  pthread_mutex_lock(&collected.lock);
  collected.used = 0;
  pthread_mutex_unlock(&collected.lock);
}

#endif
