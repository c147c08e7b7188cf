package wait

import "context"

// A Place says where the work of a scope runs. Other packages find it through the
// scope's context.
type Place struct {
	Thread *Thread
	Origin Origin
}

type placeKey struct{}

// Context returns the Parent for the closing Event of a scope at p.
func (p Place) Context() context.Context {
	if p == (Place{}) {
		return nil
	}
	return context.WithValue(context.Background(), placeKey{}, p)
}

func placeOf(scope Owner) Place {
	p, _ := scope.Context().Value(placeKey{}).(Place)
	return p
}

// ThreadOf returns the Thread of a scope, or nil if it has none.
func ThreadOf(scope Owner) *Thread { return placeOf(scope).Thread }
