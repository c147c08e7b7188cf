//go:build linux || darwin

package futex

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// In each round one side stores and wakes just as the other is about to sleep. The wake is lost if
// neither sees what the other has stored. The memory is mapped, because the race detector orders
// atomics less strictly there than in Go's heap.
func TestNoWakeIsLostInMappedMemory(t *testing.T) {
	type line struct {
		atomic.Int64
		_ [56]byte
	}
	type layout struct {
		word                 Word
		begun, stored, woken line // Each holds the number of a round.
	}
	mem, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(layout{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Munmap(mem)) }()
	shared := (*layout)(unsafe.Pointer(&mem[0]))
	await := func(l *line, round int64) {
		for !look(func() bool { return l.Load() >= round }, longLook) {
			runtime.Gosched()
		}
	}

	const rounds = 100_000
	var waker sync.WaitGroup
	defer waker.Wait()
	defer shared.begun.Store(rounds)
	waker.Go(func() {
		for round := int64(1); round <= rounds; round++ {
			await(&shared.begun, round)
			shared.stored.Store(round)
			shared.word.Wake()
			shared.woken.Store(round)
		}
	})
	lost := 0
	// A busy machine seldom runs both sides at once, and so gets through fewer rounds.
	for round, end := int64(1), time.Now().Add(time.Second); round <= rounds && time.Now().Before(end); round++ {
		shared.begun.Store(round)
		look(func() bool { return shared.stored.Load() < 0 }, int(round%8)) // This varies who comes first.
		shared.word.Sleep(func() bool {
			seen := shared.stored.Load() == round
			await(&shared.woken, round)
			if !seen && shared.word.asleep.Load() != 0 {
				lost++
			}
			return true
		}, 0)
	}
	assert.Zero(t, lost)
}
