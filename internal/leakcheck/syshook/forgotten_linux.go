//go:build amd64 || arm64

package syshook

import "github.com/tenure/tenure/internal/origin"

const mostFromOneStack = 10_000

func (f *forgottenList[T]) add(maker origin.Signature, was T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	from := f.byStack[maker.Stack]
	if from.kept == mostFromOneStack {
		f.list[from.latest].Count++
		return
	}
	if f.byStack == nil {
		f.byStack = map[origin.Stack]struct{ kept, latest int }{}
	}
	from.kept, from.latest = from.kept+1, len(f.list)
	f.list, f.byStack[maker.Stack] = append(f.list, Forgotten[T]{maker, was, 1}), from
}
