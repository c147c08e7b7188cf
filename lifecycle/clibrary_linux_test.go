//go:build cgo

package lifecycle_test

import (
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/strictlib"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestStrictCLibraryNeverAborts(t *testing.T) {
	device := checked(t).Child("device", lifecycle.OnThread())
	for seed := range uint64(testenv.Rounds(50)) {
		buffers := device.Child("buffers") // older than the client, so only DependsOn keeps the order
		client := testenv.Must(lifecycle.Acquire(device, "client", strictlib.NewClient, strictlib.Object.Destroy))
		var wg sync.WaitGroup
		for worker := range uint64(4) {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(seed, worker))
				for range 10 {
					buffer, err := lifecycle.Acquire(buffers, "buffer", func() (b strictlib.Object, err error) {
						err = client.Use(func(c strictlib.Object) (err error) { b, err = c.NewBuffer(); return err })
						return b, err
					}, strictlib.Object.Destroy, lifecycle.DependsOn(client.Handle()))
					if err != nil {
						assert.ErrorIs(t, err, lifecycle.ErrClosed)
					} else if random.IntN(2) == 0 {
						assert.NoError(t, buffer.Close())
					}
				}
				assert.NoError(t, client.Close())
			})
		}
		wg.Wait()
		require.Zero(t, strictlib.Live())
	}
}

func init() {
	roles["wrong order"] = func([]string) {
		s := lifecycle.NewScope("device", lifecycle.OnThread())
		client := testenv.Must(lifecycle.Acquire(s, "client", strictlib.NewClient, strictlib.Object.Destroy))
		testenv.Check(client.Use(func(c strictlib.Object) error {
			_, err := lifecycle.Acquire(s, "buffer", c.NewBuffer, strictlib.Object.Destroy)
			return err
		}))
		testenv.Check(client.Close())
	}
}

func TestStrictCLibraryAbortsWithoutDependsOn(t *testing.T) {
	noLeaks(t)
	testenv.Native(t)
	out, err := testenv.Command("wrong order").CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "freed before its buffers")
}
