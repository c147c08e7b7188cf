package samples

import (
	"context"
	"net/http"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/leakhttp"
)

func _(mux *http.ServeMux, root *lifecycle.Scope) {
	// Here is a sample.
}

func _(ctx context.Context) (lifecycle.Report, error) {
	// Here is a sample.
	return report, err
}
