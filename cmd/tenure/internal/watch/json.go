//go:build linux && !tenure_posix

package watch

import (
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/plain"
)

// jsonVersion changes when a field is removed or changes its meaning. docs/watch.md has the format.
const jsonVersion = 1

type jsonHeader struct {
	Version int       `json:"version"`
	Type    string    `json:"type"`
	PID     int       `json:"pid"`
	Command string    `json:"command"`
	Time    time.Time `json:"time"`
	Seconds float64   `json:"seconds"`
}

type jsonSample struct {
	jsonHeader
	Resources map[string]jsonRow `json:"resources"`
}

type jsonReport struct {
	jsonHeader
	End           ending             `json:"end"`
	Samples       int                `json:"samples"`
	EnoughSamples bool               `json:"enough_samples"`
	Findings      map[string]jsonRow `json:"findings"`
}

// A jsonRow is a resource or one of its groups. Only a report has the fields from First on.
type jsonRow struct {
	Kind        string    `json:"kind,omitempty"`
	Name        string    `json:"name,omitempty"`
	Example     string    `json:"example,omitempty"`
	Amount      int64     `json:"amount"`
	Groups      []jsonRow `json:"groups,omitempty"`
	First       *int64    `json:"first,omitempty"`
	PerSecond   *float64  `json:"per_second,omitempty"`
	Limit       limit     `json:"limit,omitzero"`
	SecondsLeft *float64  `json:"seconds_left,omitempty"`
}

// A jsonView prints one JSON object a line.
type jsonView struct{ out io.Writer }

func (v jsonView) show(t target, h *history) error {
	line := jsonSample{header("sample", t, h.elapsed), map[string]jsonRow{}}
	for r := range resourceCount {
		total := h.totals[r].json()
		for _, row := range h.rows[r] {
			if row.amount > 0 {
				total.Groups = append(total.Groups, row.json())
			}
		}
		line.Resources[r.key()] = total
	}
	return json.NewEncoder(v.out).Encode(line)
}

func (v jsonView) finish(t target, _ *history, rep report) error {
	line := jsonReport{header("report", t, rep.elapsed), rep.end, rep.samples, rep.enoughSamples(), map[string]jsonRow{}}
	for _, f := range rep.findings {
		total := f.json()
		for _, g := range f.groups {
			total.Groups = append(total.Groups, g.json())
		}
		total.Limit = f.limit
		if left, ok := f.secondsLeft(); ok {
			total.SecondsLeft = &left
		}
		line.Findings[f.resource.key()] = total
	}
	return json.NewEncoder(v.out).Encode(line)
}

func header(kind string, t target, elapsed time.Duration) jsonHeader {
	return jsonHeader{jsonVersion, kind, t.pid, t.command, time.Now(), elapsed.Seconds()}
}

func (r resource) key() string { return strings.ReplaceAll(r.String(), " ", "_") }

// json quotes names as the other views do, since package json would replace invalid UTF-8 and lose it.
func (r *row) json() jsonRow {
	return jsonRow{Kind: plain.Text(r.Kind), Name: plain.Text(r.Name), Example: plain.Text(r.example), Amount: r.amount}
}

func (g growth) json() jsonRow {
	j := g.row.json()
	j.First, j.PerSecond = &g.first, &g.rate
	return j
}
