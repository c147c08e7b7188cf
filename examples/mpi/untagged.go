//go:build !mpi

package main

import "log"

func main() {
	log.Fatal("this example needs Open MPI: install Debian's libopenmpi-dev and openmpi-bin, then build it with -tags mpi")
}
