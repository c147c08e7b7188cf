package lifecycle_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// A release waits for a scope that another goroutine is closing. Only then does that scope come to
// need the release, through a child whose turn has not come.
func TestCloseThatComesToWaitForItselfGivesWay(t *testing.T) {
	ties := map[string]func(part, child *lifecycle.Scope) error{
		"move": func(part, child *lifecycle.Scope) error { return part.Handle().MoveTo(child) },
		"dependency": func(part, child *lifecycle.Scope) error {
			return part.Handle().AddDependency(child.Handle())
		},
	}
	places := map[string]lifecycle.ScopeOption{"plain": nil, "unordered": lifecycle.Unordered(), "thread": lifecycle.OnThread()}
	for how, tie := range ties {
		for where, place := range places {
			for _, closers := range []string{"one", "two"} {
				t.Run(how+"/"+where+"/"+closers, func(t *testing.T) {
					root, gate := checked(t), newStage()
					outer := root.Child("outer")
					closing, part := outer.Child("closing"), root.Child("part", place)
					child := closing.Child("child", place)
					testenv.Must(child.Defer("neighbour", nothing))
					testenv.Must(closing.Defer("gate", gate.hold))
					results := []<-chan error{testenv.Go(closing.Close)}
					testenv.Recv(t, gate.entered)

					awaited := closing
					if closers == "two" { // The release then waits for one that waits in turn.
						awaited, results = outer, append(results, testenv.Go(outer.Close))
						awaitBlocked(t, 1)
					}
					results = append(results, testenv.Go(testenv.Must(part.Defer("closes", awaited.Close)).Close))
					awaitBlocked(t, len(results)-1)
					require.NoError(t, tie(part, child))
					close(gate.resume)
					succeeds(t, results...)
					require.Zero(t, root.Usage())
				})
			}
		}
	}
}
