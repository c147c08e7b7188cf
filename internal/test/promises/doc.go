// Package promises holds the tests of what must stay true of the module as a whole: the files
// that users have stored, which package imports which, and the samples in the docs.
package promises
