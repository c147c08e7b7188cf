// Package leakcheck is the leak checker: a driver, and a detector for each kind of leak.
//
// A detector takes a baseline, and later says what has been gained, with identity,
// size and origin. The driver alone waits, blames, ignores, groups and words. So a new
// kind of leak is one new file, with a line in the table in detector.go, and then works in
// every kind of check.
//
// A check of a test or a program goes through these files:
//
//  1. check.go holds the collector back, turns recording on, and takes the baselines.
//  2. look.go asks the detectors what has been gained, until nothing has or patience ends.
//     Those that run the collector come last.
//  3. clues.go finds the Go line of what has no stack, in a heap dump. In a program that
//     the tenure command has built, signed.go has that line already.
//  4. findings.go groups the items by site, and report.go words them.
//
// A growth check begins in growth.go. It takes a look after each window of steps, trend.go
// judges each site's curve, and conclusion.go makes the report. A watch, in the files of that
// name, does the like by the clock. Both also run inside each worker: workercheck.go is the
// owner's end, and inworker.go the worker's.
//
// The package knows the scopes only through package origin. Package lifecycle defines
// the public types, and converts them at its edge.
package leakcheck
