package heapdump

func Processors(d *Dump) (n int) {
	d.walk(visitor{object: func(b block) {
		if b.isProcessor() {
			n++
		}
	}})
	return n
}

func Profilers() int {
	profiling.Lock()
	defer profiling.Unlock()
	return profiling.users
}

var WriteAlone = writeAlone
