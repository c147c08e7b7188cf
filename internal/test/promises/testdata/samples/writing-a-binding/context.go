package samples

/*
typedef struct { int nq; } mjModel;
static void mj_deleteModel(mjModel *m) {}

#define NC_NOWRITE 0
static int nc_open(const char *path, int mode, int *id) { return 0; }
static int nc_close(int id) { return 0; }
*/
import "C"

import (
	"path/filepath"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/scoped"
	"github.com/tenure/tenure/sim"
)

func _(s *lifecycle.Scope, path string, loadXML func(string) (*C.mjModel, error)) (*lifecycle.Ref[*C.mjModel], error) {
	// Here is a sample.
	return ref, err
}

func _(s *lifecycle.Scope, path string, name *C.char, check func(C.int) error) (*lifecycle.Ref[C.int], error) {
	// Here is a sample.
	return file, err
}

func _(s *lifecycle.Scope, onContact func(), counter *int64) []any {
	// Here is a sample.
	return []any{title, buffer, handle, err}
}

func _(ref *lifecycle.Ref[*C.mjModel]) error {
	// Here is a sample.
	return err
}

func _(s *lifecycle.Scope, model *lifecycle.Ref[*C.mjModel], makeData func() (*Data, error), deleteData func(*Data) error) {
	// Here is a sample.
}

// Here is a sample.

type (
	Config struct{ Model string }
	Model  struct{}
	Data   struct{}
	env    struct {
		sim.Env[float64, float64]
		data *Data
	}
)

var LoadModel func(*lifecycle.Scope, string) (*Model, error)

func (*Model) NewData(*lifecycle.Scope) (*Data, error) { return nil, nil }

// Here is a sample.
