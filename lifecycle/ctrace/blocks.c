//go:build linux && !asan && !msan && !tenure_posix

// The table of live blocks, and the list of those that finalizers have freed.

#include "blocks.h"

#if CT_WORKS

#include <string.h>

// A record is a ct_block in 28 bytes. Its numbers are inverted, so that a search for pointers finds
// none here.
typedef struct __attribute__((packed, aligned(4))) {
  uint64_t key : 48, site : 48, size : 48, serial : 48; // The key is zero in a spare record.
  uint32_t next;
} record;

static uint64_t inverse(uint64_t n) { return ~n & 0xffffffffffff; }

static ct_block unpack(const record *r) {
  return (ct_block){inverse(r->key), inverse(r->size), inverse(r->serial),
                    (ct_site *)(uintptr_t)r->site};
}

// Each shard is a hash table with chains. Records go by their indices, and zero stands for none.
enum { SHARD_BITS = 6, FIRST_ROOM = 128 };
static struct shard {
  pthread_mutex_t lock; // glibc's initialiser is all zeros.
  record *records;
  uint32_t *buckets;
  uint32_t room;  // is the length of both, and a power of two
  uint32_t last;  // is the highest record that has been used
  uint32_t spare; // begins the chain of those that are free again
  int64_t bytes;
} __attribute__((aligned(64))) shards[1 << SHARD_BITS];

#define EACH_SHARD(s) for (struct shard *s = shards; s < shards + (1 << SHARD_BITS); s++)
#define EACH_RECORD(i, s)                                                                          \
  for (uint32_t i = 1; i <= (s)->last; i++)                                                        \
    if ((s)->records[i].key != 0)

// The blocks of one page share a shard and have neighbouring buckets. An allocator hands out
// neighbours in turn, so a large table then costs a cache miss for a page, and not for each block.
static uint64_t hash_of_page(uint64_t key) { return (key >> 12) * 0x9e3779b97f4a7c15; }

static uint32_t *bucket_of(const struct shard *s, uint64_t key) {
  return &s->buckets[((hash_of_page(key) >> 26) + (key >> 5)) & (s->room - 1)];
}

static struct shard *lock_shard(uint64_t key) {
  struct shard *s = &shards[hash_of_page(key) >> (64 - SHARD_BITS)];
  pthread_mutex_lock(&s->lock);
  return s;
}

// find returns the link that leads to a key's record, or else the zero that ends its chain.
static uint32_t *find(const struct shard *s, uint64_t key) {
  uint32_t *link = bucket_of(s, key);
  while (*link != 0 && s->records[*link].key != key) {
    link = &s->records[*link].next;
  }
  return link;
}

static int make_room(struct shard *s) {
  if (s->spare != 0 || s->last + 1 < s->room) {
    return 1;
  }
  size_t room = s->room != 0 ? 2 * (size_t)s->room : FIRST_ROOM;
  uint32_t *buckets = ct_alloc(room * sizeof *buckets);
  if (buckets == NULL ||
      !ct_enlarge((void **)&s->records, s->room * sizeof(record), room * sizeof(record))) {
    ct_release(buckets, room * sizeof *buckets);
    return 0;
  }
  ct_release(s->buckets, s->room * sizeof *buckets);
  s->buckets = buckets;
  s->room = room;
  EACH_RECORD(i, s) {
    uint32_t *bucket = bucket_of(s, s->records[i].key);
    s->records[i].next = *bucket;
    *bucket = i;
  }
  return 1;
}

// take removes the record that a link leads to.
static ct_block take(struct shard *s, uint32_t *link) {
  uint32_t i = *link;
  ct_block b = unpack(&s->records[i]);
  *link = s->records[i].next;
  s->records[i] = (record){.next = s->spare};
  s->spare = i;
  STORE(s->bytes, s->bytes - (int64_t)b.size);
  return b;
}

void ct_insert_block(ct_block b) {
  if (b.site == NULL) {
    return;
  }
  uint64_t key = inverse(b.start);
  struct shard *s = lock_shard(key);
  if (LOAD(ct_heap_on) && make_room(s)) {
    uint32_t *link = find(s, key);
    if (*link != 0) { // It was freed past the hooks.
      take(s, link);
    }
    uint32_t i = s->spare;
    if (i != 0) {
      s->spare = s->records[i].next;
    } else {
      i = ++s->last;
    }
    s->records[i] = (record){key, (uintptr_t)b.site, inverse(b.size), inverse(b.serial), *link};
    *link = i;
    STORE(s->bytes, s->bytes + (int64_t)b.size);
  }
  pthread_mutex_unlock(&s->lock);
}

ct_block ct_take_block(uintptr_t start, uint64_t serial) {
  ct_block taken = {0};
  struct shard *s = lock_shard(inverse(start));
  uint32_t *link = s->room != 0 ? find(s, inverse(start)) : NULL;
  if (link != NULL && *link != 0 && (serial == 0 || inverse(s->records[*link].serial) == serial)) {
    taken = take(s, link);
  }
  pthread_mutex_unlock(&s->lock);
  return taken;
}

size_t ct_copy_blocks(ct_block *to, size_t room, uint64_t since) {
  size_t n = 0;
  ct_inside = 1;
  EACH_SHARD(s) {
    pthread_mutex_lock(&s->lock);
    EACH_RECORD(i, s) {
      ct_block b = unpack(&s->records[i]);
      if (b.serial > since && n++ < room) {
        to[n - 1] = b;
      }
    }
    pthread_mutex_unlock(&s->lock);
  }
  ct_inside = 0;
  return n;
}

// Counting on request spares each call of a hook two atomic additions, which threads would contend for.
void ct_count_blocks(void) {
  for (ct_site *site = ct_newest_site(); site != NULL; site = site->older) {
    site->live = (ct_amount){0};
  }
  ct_inside = 1;
  EACH_SHARD(s) {
    pthread_mutex_lock(&s->lock);
    EACH_RECORD(i, s) {
      ct_block b = unpack(&s->records[i]);
      b.site->live.blocks++;
      b.site->live.bytes += b.size;
    }
    pthread_mutex_unlock(&s->lock);
  }
  ct_inside = 0;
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
    if (s->room > FIRST_ROOM) {
      ct_release(s->records, s->room * sizeof *s->records);
      ct_release(s->buckets, s->room * sizeof *s->buckets);
      s->records = NULL, s->buckets = NULL, s->room = 0;
    } else if (s->last != 0) { // The smallest is kept, because the next check will want it.
      memset(s->buckets, 0, s->room * sizeof *s->buckets);
    }
    s->last = s->spare = 0;
    STORE(s->bytes, 0);
    pthread_mutex_unlock(&s->lock);
  }
  pthread_mutex_lock(&collected.lock);
  collected.used = 0;
  pthread_mutex_unlock(&collected.lock);
}

#endif
