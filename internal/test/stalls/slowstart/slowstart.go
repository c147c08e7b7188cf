// Package slowstart holds up a new copy of the test binary before it can become a
// supervisor, as the constructor of a C library might. It imports only syscall, and
// its path sorts first, so Go initialises it ahead of the supervisor's package.
package slowstart

// Var is a variable that makes every new copy hang, if it is set.
const Var = "STALLS_SLOW_SUPERVISOR"
