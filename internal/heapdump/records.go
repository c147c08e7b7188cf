package heapdump

// A dump is a list of records. Each is a tag and then fields, as these layouts give them:
// n for a number, b for bytes with their length, and p for a list of pointers' offsets.
const (
	tagEnd       = 0
	tagObject    = 1
	tagGoroutine = 4
	tagFrame     = 5
	tagThread    = 9
	tagStats     = 10
	tagData      = 12
	tagBSS       = 13
	tagDefer     = 14
	tagBucket    = 16
	tagSample    = 17
)

var layouts = [...]string{
	tagObject: "nbp", 2: "bn", 3: "nnbn", tagGoroutine: "nnnnnnnnbnnnn", tagFrame: "nnnbnnnbp", 6: "nnnnbbn", 7: "nnnnn", 8: "nn",
	tagThread: "nnn", tagStats: "", 11: "nnnnn", tagData: "nbp", tagBSS: "nbp", tagDefer: "nnnnnnn", 15: "nnnnnn", tagBucket: "nnn", tagSample: "nn",
}

// A block is an object, a segment of globals, or a frame.
type block struct {
	address  uintptr
	data     []byte
	pointers reader
}

// eachPointer calls fn with the offset of each word that Go knows for a pointer.
//
//go:norace
func (b block) eachPointer(fn func(offset uintptr)) {
	for b.pointers.number() != 0 {
		offset, size := b.pointers.number(), uintptr(len(b.data))
		if offset < size && size-offset >= wordSize {
			fn(offset)
		}
	}
}

// A visitor has a function for each kind of record that it wants.
type visitor struct {
	object, globals func(block)
	goroutine       func(thread, closure uintptr) // begins a goroutine, whose frames and defers follow
	frame           func(b block, function []byte)
	deferred        func(closure uintptr)
	thread          func(thread uintptr, tid int)
	bucket          func(bucket, size, depth uintptr)
	sample          func(address, bucket uintptr)
}

// walk reports whether the dump is whole.
//
//go:norace
func (d *Dump) walk(v visitor) bool {
	r := reader(d.data[len(header):])
	var rec, skipped record
	for len(r) > 0 {
		tag := int(r[0])
		r = r[1:]
		if tag == tagEnd || tag >= len(layouts) {
			return tag == tagEnd && len(r) == 0
		}
		r.read(layouts[tag], &rec)
		n, b := &rec.numbers, block{rec.numbers[0], rec.bytes[0], rec.pointers}
		switch {
		case tag == tagObject && v.object != nil:
			v.object(b)
		case (tag == tagData || tag == tagBSS) && v.globals != nil:
			v.globals(b)
		case tag == tagGoroutine && v.goroutine != nil:
			v.goroutine(n[9], n[8])
		case tag == tagFrame && v.frame != nil:
			v.frame(b, rec.bytes[1])
		case tag == tagDefer && v.deferred != nil:
			v.deferred(n[4])
		case tag == tagThread && v.thread != nil:
			v.thread(n[0], int(n[2]))
		case tag == tagSample && v.sample != nil:
			v.sample(n[0], n[1])
		case tag == tagStats:
			const counters = 24 + 256 + 1
			for range counters {
				r.number()
			}
		case tag == tagBucket:
			for range min(n[2], uintptr(len(r))) {
				r.read("bbn", &skipped)
			}
			r.read("nn", &skipped)
			if v.bucket != nil {
				v.bucket(n[0], n[1], n[2])
			}
		}
	}
	return false
}

// A record holds the fields of each kind in their order.
type record struct {
	numbers  [12]uintptr
	bytes    [2][]byte
	pointers reader
}

// A reader gives zeros once it is empty.
type reader []byte

//go:norace
func (r *reader) number() (n uintptr) {
	for i, b := range *r {
		n |= uintptr(b&0x7f) << (7 * i)
		if b < 0x80 {
			*r = (*r)[i+1:]
			return n
		}
	}
	*r = nil
	return 0
}

// skipPointers passes over a list, which is most of a dump's numbers. Each entry is a kind of
// one byte and an offset, and a kind of zero is the end.
//
//go:norace
func (r *reader) skipPointers() {
	list, i := *r, 0
	for ; i < len(list) && list[i] != 0; i++ {
		for i++; i < len(list) && list[i] >= 0x80; i++ {
		}
	}
	*r = list[min(i+1, len(list)):]
}

// read fills in the fields that a layout has, and leaves the others as they were.
//
//go:norace
func (r *reader) read(layout string, rec *record) {
	numbers, texts := 0, 0
	for _, field := range []byte(layout) {
		switch field {
		case 'n':
			rec.numbers[numbers] = r.number()
			numbers++
		case 'b':
			size := r.number()
			size = min(size, uintptr(len(*r)))
			rec.bytes[texts], *r = (*r)[:size], (*r)[size:]
			texts++
		default:
			rec.pointers = *r
			r.skipPointers()
		}
	}
}
