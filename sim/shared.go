package sim

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/lifecycle"
)

// An identity is what an environment can learn from its scope.
type identity struct {
	index  int
	shared atomic.Pointer[sharedValues] // is nil once the environment has been made
}

// identities maps the scope of each environment to its identity.
var identities sync.Map

func identityOf(s *lifecycle.Scope) *identity {
	found, _ := identities.Load(s)
	own, _ := found.(*identity)
	return own
}

// Index returns an environment's index in its batch, given the scope that was passed to
// the function of [Define]. For any other scope it is -1.
func Index(s *lifecycle.Scope) int {
	if own := identityOf(s); own != nil {
		return own.index
	}
	return -1
}

// sharedValues is what the environments of one runner share.
type sharedValues struct {
	scope  *lifecycle.Scope
	values map[string]any
}

// Shared returns a value that the environments of a batch which run in one process
// have in common, such as a loaded model. Call it in the function given to
// [Define], with the scope that was passed there. The first call for a key runs
// load, whose scope closes after all of those environments. With any other scope
// it runs load every time, in a child of that one.
func Shared[T any](s *lifecycle.Scope, key string, load func(*lifecycle.Scope) (T, error)) (value T, err error) {
	if load == nil {
		return value, fmt.Errorf("share %s: the function is nil; pass one", key)
	}
	var c *sharedValues
	if own := identityOf(s); own != nil {
		c = own.shared.Load()
	}
	if c == nil {
		c = &sharedValues{scope: s, values: map[string]any{}}
	}
	if known, loaded := c.values[key]; loaded {
		if p, ok := known.(*T); ok {
			return *p, nil
		}
		return value, fmt.Errorf("share %s: that key holds a value of another type; give each value its own key", key)
	}
	var loaded T
	if _, err = c.scope.Build(key, func(s *lifecycle.Scope) (err error) { loaded, err = load(s); return err }); err != nil {
		return value, err
	}
	c.values[key] = &loaded
	return loaded, nil
}
