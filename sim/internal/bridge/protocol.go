// Package bridge is the protocol between sim.Serve and the Python package, whose
// side is in python/src/tenure/_link.py.
//
// Python starts the program with one end of a Unix socket, and puts that descriptor's
// number in [EnvVar]. Lines of JSON then cross it:
//
//	program: Hello
//	Python:  Start
//	program: Started, after the descriptors of the wake-up socket, the mailbox, the exchange and the observations
//	Python:  any number of Cancel
//
// The program ends when that socket does, or on Linux Python's process. Nothing has a name, so
// nothing is left whichever side dies.
//
// For a request, Python fills the exchange, which is shared memory, and writes a [Request] to
// the [Header] at its start. The program answers by writing the same word beside it. A side
// that has waited too long to spin sleeps on the wake-up socket, which is a second one, since Python
// has no futex. Text of any length lies in the mailbox, which is a file in memory. So no
// message can be left half read when an exception interrupts Python.
package bridge

import (
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/tenure/tenure/sim/internal/pyvalue"
)

// Version is that of the protocol. Every version begins its Hello and its Start with it.
const Version = 1

// EnvVar holds the number of the socket's descriptor.
const EnvVar = "TENURE_SERVE"

// Hello says that the program serves.
type Hello struct {
	Version int `json:"version"`
}

// Start asks for a batch.
type Start struct {
	Version      int             `json:"version"`
	Kind         string          `json:"kind"`
	Envs         int             `json:"envs"`
	Workers      int             `json:"workers"`
	Mode         int             `json:"mode"` // is a sim.ResetMode
	Config       json.RawMessage `json:"config"`
	StepTimeout  int64           `json:"step_timeout"` // is in nanoseconds
	RestartAbove struct {
		FDs      int   `json:"fds"`
		Mappings int   `json:"mappings"`
		Bytes    int64 `json:"bytes"`
	} `json:"restart_above"`
}

// ParseStart checks the version first, since the rest may mean something else in another.
func ParseStart(line []byte) (start Start, err error) {
	var head struct{ Version int }
	if err = json.Unmarshal(line, &head); err == nil && head.Version != Version {
		return start, fmt.Errorf("the Python package speaks version %d of Tenure's protocol, and this program version %d; take both from the same release",
			head.Version, Version)
	}
	if err == nil {
		err = json.Unmarshal(line, &start)
	}
	if err != nil {
		return start, fmt.Errorf("the request to start cannot be read: %w", err)
	}
	return start, nil
}

// Started describes the batch, unless it has a Failure.
type Started struct {
	Failure *Failure `json:"failure,omitempty"`

	Action      *Layout        `json:"action"`
	Observation *Layout        `json:"observation"`
	Info        *Layout        `json:"info"`    // is nil if there is none
	Columns     map[string]int `json:"columns"` // gives the offset of each array in the exchange
	Methods     []string       `json:"methods"`
}

// A Layout is a sim.Space. It has Fields, or else a Type.
type Layout struct {
	Name    string          `json:"name"`
	Type    string          `json:"type"` // is NumPy's name
	Offset  int             `json:"offset"`
	Size    int             `json:"size"`
	Shape   []int           `json:"shape,omitempty"`
	Low     []pyvalue.Float `json:"low,omitempty"`
	High    []pyvalue.Float `json:"high,omitempty"`
	Choices []int           `json:"choices,omitempty"`
	Fields  []*Layout       `json:"fields,omitempty"`
}

// Cancel ends the context of a request, if that is still under way.
type Cancel struct {
	Request Request `json:"request"`
}

// A Request is a number that differs from the last, above one byte for its [Op].
type Request uint32

// Op returns what the request asks for.
func (r Request) Op() Op { return Op(r) }

// An Op is a kind of request.
type Op uint8

// The kinds of request.
const (
	OpReset   Op = iota + 1 // resets the chosen environments
	OpStep                  // steps them all
	OpSend                  // begins a step in the chosen ones
	OpReceive               // waits for Count of those, and marks them ready
	OpCall                  // makes the Call in the mailbox
)

// An environment's entry in the column "chosen" is zero or one of these.
const (
	Chosen = 1 // A reset takes the seed that an automatic one would.
	Seeded = 2 // A reset takes the entry in the column "new_seeds".
)

// A Header begins the exchange. It has a cache line for each side.
type Header struct {
	Asked        atomic.Uint32 // is the latest Request
	PythonAsleep atomic.Uint32
	Count        uint32
	_            [52]byte

	Answered      atomic.Uint32
	ProgramAsleep atomic.Uint32
	Length        uint32 // is that of the text in the mailbox: a Call before the answer, and any Reply after
	_             [52]byte
}

// A Call asks for a method of one environment.
type Call struct {
	Method   string          `json:"method"`
	Env      int             `json:"env"`
	Lasting  bool            `json:"lasting"` // has it repeated on every replacement
	Getter   bool            `json:"getter"`  // has a method that takes an argument refused
	Trial    bool            `json:"trial"`   // has it checked, and not made
	Argument json.RawMessage `json:"argument"`
}

// A Reply follows a Call, and any request that fails.
type Reply struct {
	Failure *Failure `json:"failure,omitempty"`
	Result  any      `json:"result"`
}

// A Failure becomes an exception.
type Failure struct {
	Message string `json:"message"`
	Invalid bool   `json:"invalid"` // says that a value from Python is at fault
	Envs    []int  `json:"envs,omitempty"`
	Signal  int    `json:"signal"`
	Output  string `json:"output"`
}
