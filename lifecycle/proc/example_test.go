//go:build linux || darwin

package proc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

func ExampleStart() {
	err := lifecycle.Run("run", func(s *lifecycle.Scope) error {
		// The sleep is ended with the shell that started it.
		p, err := proc.Start(s, exec.Command("sh", "-c", "sleep 1000 & echo no display >&2; exit 3"))
		if err != nil {
			return err
		}
		var exit *proc.ExitError
		if errors.As(p.Wait(context.Background()), &exit) {
			fmt.Printf("code %d: %s", exit.Code, exit.Stderr)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: code 3: no display
}
