// Package promises holds the tests of what must stay true of the module as a whole: the
// exported API, the files that users have stored, and which package imports which.
package promises
