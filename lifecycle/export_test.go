package lifecycle

// Posted returns how many resources have reached the running total of s, which has a Limit.
func Posted(s *Scope) int64 {
	in := s.inner()
	budgets.Lock()
	defer budgets.Unlock()
	return in.budget.used[0]
}

// Footprint counts the entries, spare entries and edges that s keeps.
func Footprint(s *Scope) (n int) {
	in := s.inner()
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, list := range []*entry{in.newest, in.spare} {
		for e := list; e != nil; e = e.older {
			n++
			if e.more != nil {
				for d := e.more.dependents; d != nil; d = d.older {
					n++
				}
			}
		}
	}
	return n
}
