package leakcheck

// A schedule divides the steps of a growth check into windows, with a sample before the
// first and after each. Window i ends with sample i, so there is no window zero.
type schedule struct {
	ends []int // holds how many steps have been taken at each sample
	warm int   // is the sample that ends the warm-up
}

// jitter moves the ends of the eight windows, by so many steps in 1,200. If the windows
// were equal, a sawtooth with a period just below their length would rise in every one.
var jitter = [...]int64{0, 0, -5, -8, 15, -16, 0, 0}

func newSchedule(steps int) schedule {
	windows := min(steps, len(jitter))
	s := schedule{ends: []int{0}, warm: (windows + 3) / 4}
	for i, shift := range jitter[:windows] {
		s.ends = append(s.ends, int(int64(steps)*int64(i+1)/int64(windows)+int64(steps)*shift/1200))
	}
	return s
}

// last returns the number of the last window, and so of the last sample.
func (s schedule) last() int { return len(s.ends) - 1 }

func (s schedule) steps() int { return s.ends[s.last()] }

func (s schedule) length(window int) int { return s.ends[window] - s.ends[window-1] }

// measured returns how many steps follow the warm-up.
func (s schedule) measured() int { return s.steps() - s.ends[s.warm] }

// canJudge reports whether two windows follow the warm-up, the fewest that show a trend.
func (s schedule) canJudge() bool { return s.last()-s.warm >= 2 }
