package lifecycle

import (
	"encoding/json"
	"fmt"

	"github.com/tenure/tenure/internal/origin"
)

// ProfileName is the name of the [runtime/pprof] profile of live scopes and
// resources, by the stack that made them. It has entries only with tracing on.
// Write it with pprof.Lookup(ProfileName), or fetch it from a program that imports
// net/http/pprof, and draw it with go tool pprof.
const ProfileName = "tenure"

func init() { origin.PublishProfile(ProfileName) }

// Var returns a value whose String is the JSON of a fresh [Scope.Snapshot], which
// is what package expvar takes:
//
//	expvar.Publish("run", scope.Var())
//
// This package itself publishes nothing, and does not import expvar.
func (s *Scope) Var() fmt.Stringer { return snapshotVar{s} }

type snapshotVar struct{ scope *Scope }

func (v snapshotVar) String() string {
	text, _ := json.Marshal(v.scope.Snapshot()) // every field can be encoded
	return string(text)
}
