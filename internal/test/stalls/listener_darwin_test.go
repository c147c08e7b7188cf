package stalls

import "github.com/tenure/tenure/lifecycle/proc"

func (s *scene) listenerOf(*proc.Service) int {
	s.Skip("only Linux can copy a descriptor from another process")
	return -1
}
