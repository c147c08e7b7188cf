package leakhttp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/lifecycle"
)

// The links are relative, so that they work under any prefix.
const indexPage = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Tenure</title>
<h1>What this program holds</h1>
<dl>
<dt><a href="memory">memory</a>
<dd>Where is the RSS? Go's heap, the C heap, what the allocator keeps, stacks and mappings.
<dt><a href="watch">watch</a>
<dd>What is growing, and from which line? This takes 30 seconds, or <code>?seconds=N</code>.
<dt><a href="heap" download="c-heap.pb.gz">heap</a>
<dd>The profile of the C heap. Give its address to <code>go tool pprof</code>.
<dt><a href="scopes">scopes</a>
<dd>The tree of scopes, and what each owns.
</dl>
<p>With <code>?format=json</code>, watch and scopes answer in JSON.
`

func (*Handler) index(_ *http.Request, body *bytes.Buffer) (string, error) {
	body.WriteString(indexPage)
	return "text/html; charset=utf-8", nil
}

func (*Handler) heap(r *http.Request, body *bytes.Buffer) (string, error) {
	if r.URL.Query().Has("seconds") {
		return "", refuse(http.StatusBadRequest, "this profile takes no seconds; fetch it twice, and give the first to pprof's -base")
	}
	p, err := chook.FindProfiler()
	if err == nil {
		err = p.Write(body)
	}
	if err != nil {
		return "", refuse(http.StatusNotImplemented, "there is no profile of the C heap: %w", err)
	}
	return "application/octet-stream", nil
}

func (h *Handler) watch(r *http.Request, body *bytes.Buffer) (string, error) {
	asJSON, err := wantsJSON(r)
	if err != nil {
		return "", err
	}
	duration, err := h.durationOf(r)
	if err != nil {
		return "", err
	}
	report, err := lifecycle.Watch(r.Context(), duration)
	if err != nil {
		return "", refuse(http.StatusServiceUnavailable, "the watch was cut short: %w", err)
	}
	if asJSON {
		return writeJSON(body, report)
	}
	fmt.Fprintln(body, report)
	return plainText, nil
}

func (h *Handler) durationOf(r *http.Request) (time.Duration, error) {
	longest := h.MaxWatch
	if longest <= 0 {
		longest = 10 * time.Minute
	}
	if !r.URL.Query().Has("seconds") {
		return min(30*time.Second, longest), nil
	}
	text := r.URL.Query().Get("seconds")
	seconds, err := strconv.ParseFloat(text, 64)
	if inRange := seconds > 0 && seconds <= longest.Seconds(); err != nil || !inRange {
		return 0, refuse(http.StatusBadRequest, "seconds is %q; give a number above 0 and up to %g, which is the Handler's MaxWatch", text, longest.Seconds())
	}
	const year = 365 * 24 * 3600 // The largest Duration would overflow on its way through a float.
	return max(time.Duration(min(seconds, 100*year)*float64(time.Second)), 1), nil
}

func (h *Handler) scopes(r *http.Request, body *bytes.Buffer) (string, error) {
	asJSON, err := wantsJSON(r)
	if err != nil {
		return "", err
	}
	snapshots := []lifecycle.Snapshot{}
	for _, s := range h.Scopes {
		if s != nil {
			snapshots = append(snapshots, s.Snapshot())
		}
	}
	if asJSON {
		return writeJSON(body, snapshots)
	}
	if len(snapshots) == 0 {
		fmt.Fprintln(body, "no scopes to show; list the roots in the Handler's Scopes")
	}
	for _, s := range snapshots {
		quoteNames(&s)
		fmt.Fprintln(body, s)
	}
	return plainText, nil
}

// quoteNames is for the terminal that curl writes to.
func quoteNames(s *lifecycle.Snapshot) {
	s.Name = plain.Text(s.Name)
	for i := range s.Entries {
		quoteNames(&s.Entries[i])
	}
}

func wantsJSON(r *http.Request) (bool, error) {
	format := r.URL.Query().Get("format")
	if format != "" && format != "json" {
		return false, refuse(http.StatusBadRequest, "format is %q; give json, or leave it out for text", format)
	}
	return format == "json", nil
}

func writeJSON(body *bytes.Buffer, value any) (string, error) {
	return "application/json", json.NewEncoder(body).Encode(value)
}
