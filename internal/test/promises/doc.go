// Package promises holds the tests of what must never change after a release: the
// exported API, and the files that users have stored.
package promises
