package pyvalue

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/mutants"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestMain(m *testing.M) { lifecycle.VerifyTestMain(m) }

type base struct{ Depth, Shadowed int8 }

type everything struct {
	base
	Shadowed string
	MaxSteps uint64
	Rate     float32 `json:"learning_rate,omitempty"`
	On       bool    `sim:"enabled"`
	Left     int     `json:"-"`
	Key      [2]byte
	Data     []byte
	Grid     [][2]uint8
	Names    map[int]string
	Next     *everything
	Address  netip.Addr
	_        int
}

const sample = `{"depth": -3, "Shadowed": "s", "max_steps": 1000.0, "learning_rate": {"$float": "-inf"}, "enabled": true,
	"key": {"$bytes": "AQI="}, "data": [3], "grid": [[4, 5]], "names": {"6": "six"}, "next": null, "address": "127.0.0.1"}`

func TestDecodeFindsFieldsByPythonsNames(t *testing.T) {
	assert.Equal(t, everything{
		base: base{Depth: -3}, Shadowed: "s", MaxSteps: 1000, Rate: float32(math.Inf(-1)), On: true, Key: [2]byte{1, 2}, Data: []byte{3},
		Grid: [][2]uint8{{4, 5}}, Names: map[int]string{6: "six"}, Address: netip.MustParseAddr("127.0.0.1"),
	}, testenv.Must(Decode[everything]("config", []byte(sample))))
	assert.Zero(t, testenv.Must(Decode[everything]("config", nil)))
}

func TestDecodeRefusesWhatWouldChange(t *testing.T) {
	for text, words := range map[string]string{
		`{"depth": 128}`:                "config.Depth is 128, which does not fit Go's int8",
		`{"depth": 1.5}`:                "config.Depth is 1.5",
		`{"depth": true}`:               "config.Depth is true",
		`{"max_steps": -1}`:             "config.MaxSteps is -1",
		`{"learning_rate": 1e39}`:       "does not fit Go's float32",
		`{"shadowed": 1}`:               "does not fit Go's string",
		`{"key": [1]}`:                  "config.Key is a list of length 1",
		`{"key": {"$bytes": "AQ=="}}`:   "config.Key is bytes of length 1",
		`{"grid": {"$bytes": "AQ=="}}`:  "config.Grid is bytes",
		`{"next": {"grid": [[1, {}]]}}`: "config.Next.Grid[0][1] is a dict",
		`{"names": {"x": ""}}`:          "a key of config.Names is x",
		`{"names": {"1": 1}}`:           `config.Names["1"] is 1`,
		`{"address": "here"}`:           "config.Address: ParseAddr",
		`{"left": 1}`:                   `config has no field "left"; its fields are ["Depth" "Shadowed" "MaxSteps"`,
		`{`:                             "config is not JSON",
	} {
		_, err := Decode[everything]("config", []byte(text))
		assert.ErrorContains(t, err, words)
	}
}

func TestEncodeTagsWhatJSONCannotSay(t *testing.T) {
	tree, err := Encode("result", []any{testenv.Must(Decode[everything]("config", []byte(sample))), struct{}{}, 2.0})
	require.NoError(t, err)
	text := string(testenv.Must(json.Marshal(tree)))
	assert.JSONEq(t, `[{"Depth": -3, "Shadowed": "s", "MaxSteps": 1000, "learning_rate": {"$float": "-Inf"}, "enabled": true,
		"Key": {"$array": "AQI=", "dtype": "|u1", "shape": [2]}, "Data": {"$bytes": "Aw=="},
		"Grid": {"$array": "BAU=", "dtype": "|u1", "shape": [1, 2]}, "Names": {"6": "six"}, "Next": null, "Address": "127.0.0.1"}, null, 2]`, text)
	assert.Contains(t, text, "2e+00", "Python must read a float")
}

func TestTextMethodsOnAPointerCountInBothDirections(t *testing.T) {
	value := testenv.Must(Decode[struct{ Count big.Int }]("config", []byte(`{"count": "12"}`)))
	assert.Equal(t, map[string]any{"Count": "12"}, testenv.Must(Encode("result", value)))
}

func TestEncodeRefusesWhatCannotCross(t *testing.T) {
	loop := new(everything)
	loop.Next = loop
	for words, value := range map[string]any{
		"must not hold itself":           loop,
		"result[0] is a complex128":      []any{1i},
		"result[a] is a complex128":      map[string]any{"a": 1i},
		"result has keys of type bool":   map[bool]int{true: 1},
		"result.hidden cannot reach Pyt": struct{ hidden int }{},
	} {
		_, err := Encode("result", value)
		assert.ErrorContains(t, err, words)
	}
}

func FuzzWhatIsDecodedCanBeEncoded(f *testing.F) {
	for _, text := range []string{sample, `{"next":{"next":{"depth":{"$float":"nan"}}}}`, `{"data":{"$bytes":"!"}}`, `[]`, `"x"`} {
		mutants.Add(f, []byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		value, err := Decode[everything]("config", text)
		if err != nil {
			require.Contains(t, err.Error(), "config")
			return
		}
		tree, err := Encode("result", value)
		if err != nil {
			require.ErrorContains(t, err, "nested")
			return
		}
		testenv.Must(json.Marshal(tree))
	})
}
