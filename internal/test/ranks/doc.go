// Package ranks tests the library inside a real MPI job. It needs the build tag mpi.
package ranks
