package testing

// These are set while a test binary initialises.
var (
	TenureBeginTest        = func(t *T, isSubtest bool) {}
	TenureBegin, TenureEnd = func() {}, func() {}
)

// The root is no test, and the T of a bubble stands for the test around it.
func tenureBeginTest(t *T) {
	if t.parent != nil && !t.isSynctest {
		TenureBeginTest(t, t.level > 1)
	}
}
