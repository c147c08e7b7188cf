package shm

import "math/rand/v2"

// A spanTree is a treap of spans: a search tree that is also a heap of random
// priorities, which keeps its depth near the logarithm of its size in whatever
// order the spans come. The zero spanTree is empty, and in order of offset.
type spanTree struct {
	root   *spanNode
	bySize bool // The order is by size, and only then by offset.
	random rand.PCG
	visits int // Tests read this count of nodes to see how much work was done.
}

type spanNode struct {
	span
	left, right *spanNode
	priority    uint64
	maxSize     int // No span in this subtree is larger.
}

// largest returns the size of the largest span under n, which may be nil.
func (n *spanNode) largest() int {
	if n == nil {
		return 0
	}
	return n.maxSize
}

// updated returns n, brought up to date with its children.
func (n *spanNode) updated() *spanNode {
	n.maxSize = max(n.size, n.left.largest(), n.right.largest())
	return n
}

func (t *spanTree) less(a, b span) bool {
	if t.bySize && a.size != b.size {
		return a.size < b.size
	}
	return a.offset < b.offset
}

func (t *spanTree) insert(s span) {
	n := &spanNode{span: s, priority: t.random.Uint64(), maxSize: s.size}
	before, after := t.split(t.root, s)
	t.root = t.join(t.join(before, n), after)
}

// remove takes out s, which is in the tree.
func (t *spanTree) remove(s span) { t.root = t.without(t.root, s) }

func (t *spanTree) without(n *spanNode, s span) *spanNode {
	t.visits++
	switch {
	case t.less(s, n.span):
		n.left = t.without(n.left, s)
	case t.less(n.span, s):
		n.right = t.without(n.right, s)
	default:
		return t.join(n.left, n.right)
	}
	return n.updated()
}

// split divides the subtree n into the spans before s and the rest.
func (t *spanTree) split(n *spanNode, s span) (before, rest *spanNode) {
	if n == nil {
		return nil, nil
	}
	t.visits++
	if t.less(n.span, s) {
		n.right, rest = t.split(n.right, s)
		return n.updated(), rest
	}
	before, n.left = t.split(n.left, s)
	return before, n.updated()
}

// join makes one subtree of two. All of a comes before all of b.
func (t *spanTree) join(a, b *spanNode) *spanNode {
	t.visits++
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case a.priority > b.priority:
		a.right = t.join(a.right, b)
		return a.updated()
	default:
		b.left = t.join(a, b.left)
		return b.updated()
	}
}

// firstFit returns the first span of at least size bytes. size is above zero.
func (t *spanTree) firstFit(size int) (s span, ok bool) {
	for n := t.root; n.largest() >= size; {
		t.visits++
		switch {
		case n.left.largest() >= size:
			n = n.left
		case n.size >= size:
			return n.span, true
		default:
			n = n.right
		}
	}
	return span{}, false
}

// around returns the last span that starts at or before offset, and the first
// that starts after it. One that is missing is zero. t is in order of offset.
func (t *spanTree) around(offset int) (before, after span) {
	for n := t.root; n != nil; {
		t.visits++
		if n.offset <= offset {
			before, n = n.span, n.right
		} else {
			after, n = n.span, n.left
		}
	}
	return before, after
}
