// Package watch is the command "tenure watch", which tells from /proc what grows in a live process.
//
// A target gives samples, a history keeps a bounded series for each of their rows, and a view
// shows that history. At the end, a report says which series grew and when each meets its limit.
package watch
