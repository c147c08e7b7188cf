package samples

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
)

var train func(context.Context, *lifecycle.Scope) error

// Here is a sample.

type Server struct{}

var startServer func(context.Context, *lifecycle.Scope) (*Server, error)

func (*Server) Reset() error   { return nil }
func (*Server) Compile() error { return nil }

func _(ctx context.Context, scope *lifecycle.Scope) error {
	// Here is a sample.
	return err
}
