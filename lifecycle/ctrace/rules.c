//go:build linux && !asan && !msan && !tenure_posix

// Reading the call frame information that compilers leave in .eh_frame, as DWARF 5 section 6.4 and
// the Linux Standard Base describe it. Only the stack pointer, the frame pointer and the return
// address are followed. libgcc's unwinder would do this anew for every frame of every malloc, and
// takes a lock under which it allocates.

#include "internal.h"

#if CT_WORKS && CT_KNOWS_GO

#include <link.h>
#include <string.h>

#ifdef __x86_64__
enum { FP_REGISTER = 6, SP_REGISTER = 7 };
#else
enum { FP_REGISTER = 29, SP_REGISTER = 31 };
#endif

typedef const uint8_t *cursor;

static uint64_t fixed(cursor *p, size_t size) {
  uint64_t n = 0;
  memcpy(&n, *p, size);
  *p += size;
  return n;
}

static int64_t leb128(cursor *p, int is_signed) {
  uint64_t n = 0, shift = 0, byte;
  do {
    byte = *(*p)++;
    n |= (byte & 0x7f) << (shift & 63);
    shift += 7;
  } while (byte & 0x80);
  return is_signed && (byte & 0x40) && shift < 64 ? n | ~0ULL << shift : n;
}

// encoded reads a number in one of the DW_EH_PE formats, without applying its base.
static uint64_t encoded(cursor *p, int format) {
  static const uint8_t sizes[8] = {8, 0, 2, 4, 8};
  return (format & 7) == 1 ? (uint64_t)leb128(p, format & 8) : fixed(p, sizes[format & 7]);
}

typedef struct {
  uintptr_t pc, function; // The second is set to where the function that holds the first begins.
  cursor entry;           // is set to its frame description entry
} search;

static int find_entry(struct dl_phdr_info *library, size_t size, void *arg) {
  (void)size;
  search *s = arg;
  cursor index = NULL;
  int holds_pc = 0;
  for (int n = 0; n < library->dlpi_phnum; n++) {
    const ElfW(Phdr) *segment = &library->dlpi_phdr[n];
    uintptr_t start = library->dlpi_addr + segment->p_vaddr;
    holds_pc |= segment->p_type == PT_LOAD && s->pc - start < segment->p_memsz;
    index = segment->p_type == PT_GNU_EH_FRAME ? (cursor)start : index;
  }
  enum { PAIRS_OF_OFFSETS = 0x3b }; // Every linker writes the table so.
  if (!holds_pc || index == NULL || index[3] != PAIRS_OF_OFFSETS) {
    return holds_pc;
  }
  cursor p = index + 4;
  encoded(&p, index[1]);
  size_t low = 0, high = encoded(&p, index[2]);
  const int32_t(*table)[2] = (const void *)p;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if ((uintptr_t)index + table[middle][0] <= s->pc) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low > 0) {
    s->function = (uintptr_t)index + table[low - 1][0];
    s->entry = index + table[low - 1][1];
  }
  return 1;
}

// A row is the state of the table's machine. The slots are in bytes.
typedef struct {
  int64_t base, offset, fp_slot, ra_slot;
} row;

typedef struct {
  int64_t code_unit, data_unit;
  uint64_t ra_register;
  uintptr_t at, target;
  row now, initial, remembered[8];
  size_t depth;
} machine;

static void save(machine *m, uint64_t reg, int64_t slot) {
  if (reg == FP_REGISTER) {
    m->now.fp_slot = slot;
  } else if (reg == m->ra_register) {
    m->now.ra_slot = slot;
  }
}

static void restore(machine *m, uint64_t reg) {
  save(m, reg, reg == FP_REGISTER ? m->initial.fp_slot : m->initial.ra_slot);
}

static int base_of(uint64_t reg) {
  return reg == SP_REGISTER ? CT_FROM_SP : reg == FP_REGISTER ? CT_FROM_FP : CT_UNKNOWN;
}

// A function that realigns its stack keeps its caller's stack pointer in its frame, which is the one
// expression that compilers write.
static void cfa_expression(machine *m, cursor p, size_t size) {
  enum { REGISTER_PLUS = 0x70, DEREFERENCE = 0x06 };
  cursor end = p + size;
  m->now.base = CT_UNKNOWN;
  if (size > 2 && *p++ == REGISTER_PLUS + FP_REGISTER) {
    m->now.offset = leb128(&p, 1);
    m->now.base = p + 1 == end && *p == DEREFERENCE ? CT_REALIGNED : CT_UNKNOWN;
  }
}

// step carries out one DW_CFA instruction, and reports whether it knew it.
static int step(machine *m, cursor *p) {
  int op = *(*p)++, operand = op & 0x3f;
  uint64_t n;
  switch (op < 0x40 ? op : op & 0xc0) {
  case 0x40: // advance_loc
    m->at += operand * m->code_unit;
    break;
  case 0x02: // advance_loc1, 2 and 4
  case 0x03:
  case 0x04:
    m->at += fixed(p, 1 << (op - 2)) * m->code_unit;
    break;
  case 0x80: // offset
    save(m, operand, leb128(p, 0) * m->data_unit);
    break;
  case 0x05: // offset_extended, and with a sign
  case 0x11:
    n = leb128(p, 0);
    save(m, n, leb128(p, op == 0x11) * m->data_unit);
    break;
  case 0xc0: // restore
    restore(m, operand);
    break;
  case 0x06: // restore_extended
    restore(m, leb128(p, 0));
    break;
  case 0x07: // undefined, as the return address of a thread's first frame is
  case 0x08: // same_value
    save(m, leb128(p, 0), 0);
    break;
  case 0x0a: // remember_state
    if (m->depth == sizeof m->remembered / sizeof(row)) {
      return 0;
    }
    m->remembered[m->depth++] = m->now;
    break;
  case 0x0b: // restore_state
    if (m->depth == 0) {
      return 0;
    }
    m->now = m->remembered[--m->depth];
    break;
  case 0x0c: // def_cfa
    m->now.base = base_of(leb128(p, 0));
    m->now.offset = leb128(p, 0);
    break;
  case 0x0d: // def_cfa_register
    m->now.base = base_of(leb128(p, 0));
    break;
  case 0x0e: // def_cfa_offset
    m->now.offset = leb128(p, 0);
    break;
  case 0x0f: // def_cfa_expression
    n = leb128(p, 0);
    cfa_expression(m, *p, n);
    *p += n;
    break;
  case 0x10: // expression, which goes with a realigned stack
    leb128(p, 0);
    n = leb128(p, 0);
    *p += n;
    break;
  case 0x2e: // GNU_args_size
    leb128(p, 0);
    break;
  case 0x00: // nop
  case 0x2d: // AARCH64_negate_ra_state
    break;
  default:
    return 0;
  }
  return 1;
}

static int run(machine *m, cursor p, cursor end) {
  int known = 1;
  while (known && p < end && m->at <= m->target) {
    known = step(m, &p);
  }
  return known;
}

// begin runs a common information entry, and returns the format of addresses, or -1.
static int begin(machine *m, cursor p) {
  size_t size = fixed(&p, 4);
  cursor end = p + size;
  const char *letters = (const char *)p + 5;
  if (letters[0] != 'z' || strchr(letters, 'S') != NULL) { // The second is a signal's frame.
    return -1;
  }
  p = (cursor)letters + strlen(letters) + 1;
  m->code_unit = leb128(&p, 0);
  m->data_unit = leb128(&p, 1);
  m->ra_register = leb128(&p, 0);
  size = leb128(&p, 0);
  cursor instructions = p + size;
  int format = 0;
  for (letters++; *letters != 0 && p < instructions; letters++) {
    int byte = *p++;
    if (*letters == 'R') {
      format = byte;
    } else if (*letters == 'P') {
      encoded(&p, byte);
    }
  }
  return run(m, instructions, end) ? format : -1;
}

ct_rule ct_find_rule(uintptr_t pc) {
  search s = {.pc = pc};
  dl_iterate_phdr(find_entry, &s);
  if (s.entry == NULL) {
    return (ct_rule){CT_UNKNOWN};
  }
  cursor p = s.entry;
  size_t size = fixed(&p, 4);
  cursor end = p + size, common = s.entry + 4 - fixed(&p, 4);
  machine m = {.at = s.function, .target = pc};
  int format = size != UINT32_MAX ? begin(&m, common) : -1;
  if (format < 0) {
    return (ct_rule){CT_UNKNOWN};
  }
  encoded(&p, format);
  uint64_t length = encoded(&p, format);
  size = leb128(&p, 0);
  m.initial = m.now;
  if (pc - s.function >= length || !run(&m, p + size, end) || m.now.ra_slot == 0) {
    return (ct_rule){CT_UNKNOWN};
  }
  ct_rule rule = {m.now.base, m.now.offset, m.now.fp_slot / 8, m.now.ra_slot / 8};
  int fits = rule.offset == m.now.offset && rule.fp_slot * 8 == m.now.fp_slot &&
             rule.ra_slot * 8 == m.now.ra_slot;
  return fits ? rule : (ct_rule){CT_UNKNOWN};
}

#endif
