// Package stalls tests that every wait has an exit. Each row of its table is an
// exported call that blocks, with one way in which its peer can stall. The harness
// runs the row against each way out, from a plain goroutine and from a scope's
// thread. Most of that is waiting, so the rows run at the same time. There is
// one file of rows for each package.
package stalls
