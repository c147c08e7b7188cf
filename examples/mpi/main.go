//go:build mpi

// Mpi has every rank write its part of one file, round after round, under a growth
// check. It verifies the file, and writes one report for each rank. The binding is
// package mpi. It needs Debian's libopenmpi-dev and openmpi-bin:
//
//	go build -tags mpi -o collective ./examples/mpi
//	mpirun -n 4 --oversubscribe --mca io ompio ./collective -out results
//
// It exits with code 3 if something grows.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tenure/tenure/examples/mpi/mpi"
	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace"
	"github.com/tenure/tenure/mmap"
)

// In each round, each rank writes so many blocks, interleaved with the others'.
const blocks, blockLength = 4, 16

type settings struct {
	out          string
	rounds, fail int
}

func main() { os.Exit(runRank(os.Args[1:])) }

func runRank(args []string) (code int) {
	var c settings
	flags := flag.NewFlagSet("mpi", flag.ExitOnError)
	flags.StringVar(&c.out, "out", "mpi-results", "`directory` for the data and the reports")
	flags.IntVar(&c.rounds, "n", 1200, "number of rounds")
	flags.IntVar(&c.fail, "fail", -1, "have this `rank` fail midway, to see the job abort")
	_ = flags.Parse(args) // exits on error

	err := lifecycle.Run("rank", func(s *lifecycle.Scope) error {
		return mpi.Run(s, func(s *lifecycle.Scope, world *mpi.Comm) error {
			report, err := work(s, world, c)
			if !report.Clean() {
				code = 3
			}
			return err
		})
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "mpi:", err)
		return 1
	}
	return code
}

func work(s *lifecycle.Scope, world *mpi.Comm, c settings) (report lifecycle.Report, err error) {
	comm, err := world.Dup(s)
	if err != nil {
		return report, err
	}
	if err := errors.Join(os.MkdirAll(c.out, 0o777), passRound(s, comm)); err != nil {
		return report, err
	}
	path, rounds := filepath.Join(c.out, "data.bin"), 0
	err = s.Run("writes", func(s *lifecycle.Scope) error {
		write, err := newWriter(s, comm, path)
		if err != nil {
			return fmt.Errorf("%w; choose an -out directory with no data.bin in it", err)
		}
		var failure error
		report, err = lifecycle.CheckGrowth(func() {
			if comm.Rank == c.fail && rounds == c.rounds/2 {
				failure = errors.New("failing on purpose")
			}
			if failure == nil {
				failure = write(rounds)
			}
			rounds++
		}, lifecycle.Steps(c.rounds))
		return errors.Join(failure, err)
	})
	if err != nil {
		return report, err
	}

	text, err := json.MarshalIndent(report, "", "\t")
	name := filepath.Join(c.out, fmt.Sprintf("report-%d.json", comm.Rank))
	if err := errors.Join(err, os.WriteFile(name, text, 0o666), comm.Barrier()); err != nil || comm.Rank != 0 {
		return report, err
	}
	if err := verify(s, path, rounds*blocks*blockLength*comm.Size); err != nil {
		return report, err
	}
	fmt.Printf("%d ranks wrote %d rounds, and %s is right. Reports are beside it. Rank 0 says:\n\n%s\n", comm.Size, rounds, path, report)
	return report, nil
}

// newWriter returns one round of the workload, which puts each value's own index
// in the file.
func newWriter(s *lifecycle.Scope, comm *mpi.Comm, path string) (func(round int) error, error) {
	stride := blockLength * comm.Size
	layout, err := comm.Vector(s, blocks, blockLength, stride)
	if err != nil {
		return nil, err
	}
	file, err := comm.Create(s, path)
	values := make([]int32, blocks*blockLength)
	return func(round int) error {
		first := round*blocks*stride + comm.Rank*blockLength
		for i := range values {
			values[i] = int32(first + i/blockLength*stride + i%blockLength)
		}
		if err := file.SetView(4*int64(first), layout); err != nil {
			return err
		}
		return file.WriteAll(values)
	}, err
}

func verify(s *lifecycle.Scope, path string, count int) error {
	m, err := mmap.Open(s, path)
	if err != nil {
		return err
	}
	values, err := mmap.View[int32](m)
	if err == nil && len(values) != count {
		err = fmt.Errorf("%s has %d values, not %d", path, len(values), count)
	}
	for i := 0; i < len(values) && err == nil; i++ {
		if values[i] != int32(i) {
			err = fmt.Errorf("value %d of %s is %d", i, path, values[i])
		}
	}
	return err
}

// passRound sends each rank's number to the next. It never waits for its requests:
// closing their datatype does, because they depend on it.
func passRound(parent *lifecycle.Scope, comm *mpi.Comm) error {
	return parent.Run("ring", func(s *lifecycle.Scope) error {
		out, outErr := mmap.Anonymous(s, 12)
		in, inErr := mmap.Anonymous(s, 12)
		everyOther, typeErr := comm.Vector(s, 2, 1, 2)
		if err := errors.Join(outErr, inErr, typeErr); err != nil {
			return err
		}
		out.Bytes()[8] = byte(comm.Rank + 1)
		previous := (comm.Rank + comm.Size - 1) % comm.Size
		if _, err := comm.Receive(s, in, everyOther, previous); err != nil {
			return err
		}
		if _, err := comm.Send(s, out, everyOther, (comm.Rank+1)%comm.Size); err != nil {
			return err
		}
		if err := everyOther.Close(); err != nil {
			return err
		}
		if got := in.Bytes()[8]; got != byte(previous+1) {
			return fmt.Errorf("rank %d sent %d", previous, got)
		}
		return nil
	})
}
