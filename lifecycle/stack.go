package lifecycle

// A stack holds the entries that a closer has claimed. The first few lie in the
// closer itself, so that most closes allocate nothing.
type stack struct {
	depth int
	first [4]*entry
	rest  []*entry
}

func (k *stack) at(i int) *entry {
	if i < len(k.first) {
		return k.first[i]
	}
	return k.rest[i-len(k.first)]
}

func (k *stack) top() *entry {
	if k.depth == 0 {
		return nil
	}
	return k.at(k.depth - 1)
}

func (k *stack) push(e *entry) {
	if k.depth < len(k.first) {
		k.first[k.depth] = e
	} else {
		k.rest = append(k.rest[:k.depth-len(k.first)], e)
	}
	k.depth++
}

func (k *stack) pop() { k.depth-- }

func (k *stack) contains(e *entry) bool {
	for i := range k.depth {
		if k.at(i) == e {
			return true
		}
	}
	return false
}
