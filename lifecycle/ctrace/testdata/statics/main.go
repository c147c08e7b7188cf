// Command statics leaks from static C functions, and prints the report.
package main

/*
#include <fcntl.h>

int engine_start(void);

static __attribute__((noinline)) int open_in_preamble(void) { return open("/dev/null", O_RDONLY) + 1; }
int preamble_start(void) { return open_in_preamble() + 1; }
*/
import "C"

import (
	"fmt"

	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace"
)

func main() {
	for _, opts := range [][]lifecycle.CheckOption{nil, {lifecycle.IgnoreFunction("open_in_engine")}} {
		check := lifecycle.StartCheck(append(opts, lifecycle.Patience(0))...)
		C.engine_start()
		C.preamble_start()
		fmt.Println(check.Finish())
	}
}
