//go:build linux || darwin

package cprint

/*
#include <stdio.h>
#include <stdlib.h>

static void print(int step) { printf("diverged at step %d", step); }

static void print_and_abort(int step) {
	print(step);
	abort();
}

static void print_and_fault(int step, volatile int *nowhere) {
	print(step);
	*nowhere = 1;
}

static void print_buffered(int step) {
	static char buffer[BUFSIZ];
	setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
	print(step);
}
*/
import "C"

// Ways holds functions that print "diverged at step 7", with no end of line, under the
// name of what else they do.
var Ways = map[string]func(){
	"return":     func() { C.print(7) },
	"abort":      func() { C.print_and_abort(7) },
	"fault":      func() { C.print_and_fault(7, nil) },
	"own buffer": func() { C.print_buffered(7) },
}
