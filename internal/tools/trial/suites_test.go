package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCompareFailsOnAnyDifference(t *testing.T) {
	o := &outcome{dir: "/m"}
	require.NoError(t, json.Unmarshal([]byte(`{"packages": ["m"], "results": [{"package": "m", "test": "TestA", "report": {
		"version": 1, "leaks": [{"kind": "mapping", "stack": [{"file": "/go/os.go", "line": 1}, {"file": "/m/a.go", "line": 7}]}]}}]}`), o))
	expecting := func(place string) module { return module{path: "m", leaks: map[string][]string{"TestA": {place}}} }

	require.NoError(t, compare(expecting("mapping a.go:7"), o, nil))
	require.NoError(t, compare(module{path: "m"}, o, []string{"TestA"}))
	require.NoError(t, compare(module{path: "m", mayLeak: []string{"TestA", "TestB"}}, o, nil))
	require.ErrorContains(t, compare(expecting("mapping a.go:8"), o, nil), "TestA should be blamed for")
	require.ErrorContains(t, compare(module{path: "m"}, o, nil), "TestA was blamed")
	require.ErrorContains(t, compare(expecting("mapping a.go:7"), o, []string{"TestB"}), "TestB was missed")
	o.Packages = nil
	require.ErrorContains(t, compare(expecting("mapping a.go:7"), o, nil), "not checked to its end")
}
