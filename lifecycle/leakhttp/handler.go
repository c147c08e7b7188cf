// Package leakhttp serves pages that show what a live program holds, and what is growing.
// It registers no route and listens on nothing. Mount a [Handler] under any prefix:
//
//	mux.Handle("/debug/leaks/", &leakhttp.Handler{Scopes: []*lifecycle.Scope{root}})
//
// The pages show paths, command lines and stacks, so keep them where you would keep those
// of net/http/pprof. Import package ctrace too for the C heap. Without it, or without cgo,
// each page says what is missing.
package leakhttp

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/lifecycle"
)

// A Handler serves these pages, by the last element of the path:
//
//	(none)   an index
//	memory   where the process's resident memory is
//	watch    the report of [lifecycle.Watch], after ?seconds=N, or 30
//	heap     the profile of the C heap, for go tool pprof
//	scopes   the tree of each of Scopes
//
// With ?format=json, watch gives a [lifecycle.Report], and scopes a list of [lifecycle.Snapshot].
//
// It serves one watch and four other requests at a time, and answers any more with status 429.
// The zero Handler is ready for use. Once in use it must not be changed or copied.
type Handler struct {
	Scopes   []*lifecycle.Scope // are the roots to show
	MaxWatch time.Duration      // is the longest watch allowed; zero or less means ten minutes

	watches, others atomic.Int32 // count the requests that are being served
}

// A page fills in the body of a reply, and returns its type.
type page func(h *Handler, r *http.Request, body *bytes.Buffer) (contentType string, err error)

var pages = map[string]page{
	"": (*Handler).index, "memory": (*Handler).memory, "watch": (*Handler).watch, "heap": (*Handler).heap, "scopes": (*Handler).scopes,
}

const plainText = "text/plain; charset=utf-8"

// A refusal is an error with its status.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Only the index is HTML, and it holds nothing of the user's. No browser may take the rest for it.
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if err := h.serve(w, r); err != nil {
		refused := refusal{status: http.StatusInternalServerError}
		errors.As(err, &refused)
		w.Header().Set("X-Go-Pprof", "1") // With this, go tool pprof prints the text.
		http.Error(w, err.Error(), refused.status)
	}
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) error {
	name := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
	switch {
	case h == nil:
		return errors.New("the leakhttp.Handler is nil; mount new(leakhttp.Handler)")
	case pages[name] == nil:
		return refuse(http.StatusNotFound, "there is no page %q; the index is at the path that ends in a slash", name)
	case r.Method != http.MethodGet:
		w.Header().Set("Allow", http.MethodGet)
		return refuse(http.StatusMethodNotAllowed, "the method is %q; use GET", r.Method)
	}
	if _, err := url.ParseQuery(r.URL.RawQuery); err != nil {
		return refuse(http.StatusBadRequest, "the query cannot be read (%q); write it as in ?seconds=30&format=json", err)
	}
	running, most, busy := &h.others, int32(4), "four requests are being served"
	if name == "watch" {
		running, most, busy = &h.watches, 1, "another watch is running"
	}
	defer running.Add(-1)
	if running.Add(1) > most {
		return refuse(http.StatusTooManyRequests, "%s; try again later", busy)
	}

	// The server's own limit would cut a watch short, and without one a client that does not
	// read would keep its place for good. Not every ResponseWriter has deadlines.
	const toRead = time.Minute
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Time{})
	var body bytes.Buffer
	contentType, err := pages[name](h, r, &body)
	_ = controller.SetWriteDeadline(time.Now().Add(toRead))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = body.WriteTo(w) // If this fails, nobody is left to tell.
	return nil
}
