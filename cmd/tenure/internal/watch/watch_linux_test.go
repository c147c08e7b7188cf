//go:build !tenure_posix

package watch

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// A stagedView holds the watch after each sample while the test acts, so that load cannot change what is seen.
type stagedView struct {
	after  func(samples int)
	report report
}

func (v *stagedView) show(_ target, h *history) error { v.after(h.samples); return nil }
func (v *stagedView) finish(_ target, _ *history, rep report) error {
	v.report = rep
	return nil
}

func watchStaged(t *testing.T, s *subject, samples int, after func(samples int)) report {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Hang)
	defer cancel()
	v := stagedView{after: func(n int) {
		if after(n); n == samples {
			cancel()
		}
	}}
	require.NoError(t, watch(ctx, testenv.Must(findTarget(s.pid)), options{interval: time.Microsecond}, &v))
	return v.report
}

func TestEachKindOfLeakIsNamedWithItsLimit(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := startSubject(t)
	s.do("nofile")
	text := watchStaged(t, s, 30, func(int) { s.do("file deleted closewait mapping memory thread zombie") }).text(target{})
	for _, want := range []string{
		"descriptors grew by", "  file " + s.dir + "/*: ", "from 0 to 29, such as " + s.dir + "/x", "  deleted " + s.dir + "/*: ",
		"  socket TCP CLOSE_WAIT: ", "would meet the limit of 500 (RLIMIT_NOFILE) in ",
		"mappings grew by", "  shared memory: ", "(vm.max_map_count)",
		"threads grew by", "descendants grew by", "  zombie true: ", "memory grew by", "(the memory of the ",
	} {
		assert.Contains(t, text, want)
	}
	assert.NotContains(t, text, "LISTEN")
}

func TestABurstThatHasEndedIsNotReported(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := startSubject(t)
	rep := watchStaged(t, s, 40, func(n int) {
		if n < 20 {
			s.do("file")
		}
	})
	assert.NotContains(t, rep.text(target{}), "descriptors")
}

func TestAnExitEndsTheWatchAndKeepsItsFindings(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := startSubject(t)
	s.do("nofile")
	text := watchStaged(t, s, -1, func(n int) {
		if s.do("file"); n == 20 {
			s.exit()
		}
	}).text(target{})
	assert.Contains(t, text, "(20 samples), until it exited.\ndescriptors grew by")
	assert.Contains(t, text, "500 (RLIMIT_NOFILE)")
}

func TestTheNextHolderOfAPidIsNotSampled(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	w := watcher{target: testenv.Must(findTarget(startSubject(t).pid))}
	w.view = &stagedView{after: func(int) { w.target.started-- }}
	end, err := w.run(context.Background(), options{interval: time.Microsecond})
	require.NoError(t, err)
	assert.Equal(t, 1, w.history.samples)
	assert.Contains(t, report{end: end}.text(w.target), "another process took its pid")
}

func TestFilesInManyDirectoriesAndUnconnectedSocketsAreGrouped(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := startSubject(t)
	s.do(strings.Repeat("nested socket ", 20))
	groups := testenv.Must(takeSample(s.pid)).groups[descriptors]
	assert.EqualValues(t, 20, groups[group{"file", s.dir + "/**"}].amount)
	assert.EqualValues(t, 20, groups[group{"socket", "TCP CLOSE"}].amount)
	assert.EqualValues(t, 1, groups[group{"socket", "TCP LISTEN"}].amount)
}

func TestDescendantsIncludeGrandchildren(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	startSubject(t).do("zombie zombie")
	got := testenv.Must(takeSample(os.Getpid()))
	assert.EqualValues(t, 3, got.totals[descendants])
	assert.EqualValues(t, 2, got.groups[descendants][group{"zombie", "true"}].amount)
}

func TestAProcessWhoseFirstThreadHasEndedIsStillRead(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := startSubject(t)
	s.do("file headless")
	testenv.Until(t, "the first thread ends", func() bool { return testenv.Must(procfs.Stat(s.pid)).State == 'Z' })
	assert.Empty(t, testenv.Must(findTarget(s.pid)).ended())
	assert.EqualValues(t, 1, testenv.Must(takeSample(s.pid)).groups[descriptors][group{"file", s.dir + "/*"}].amount)
}

func TestTheLimitOnAUsersProcessesBindsThreads(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	if free, _ := procfs.AvailableTasks(procfs.Self); free < 2000 || os.Geteuid() != 0 {
		t.Skip("this test needs to be root, with 2,000 tasks to spare")
	}
	s := startSubject(t)
	s.do("nproc")
	assert.NotEqual(t, "RLIMIT_NPROC", readLimits(s.pid, [resourceCount]row{})[threads].Name, "root is exempt")
	s.do("nobody")
	got := readLimits(s.pid, [resourceCount]row{})[threads]
	assert.Equal(t, "RLIMIT_NPROC", got.Name)
	assert.Less(t, got.Amount, int64(1000))
}

func BenchmarkSample(b *testing.B) {
	for _, size := range []struct {
		order string
		n     int
	}{{"file", 0}, {"file", 1900}, {"file", 19_000}, {"socket", 19_000}, {"mapping", 6000}, {"mapping", 60_000}} {
		b.Run(fmt.Sprint(size.order, "s=", size.n), func(b *testing.B) {
			s := startSubject(b)
			for range size.n / 100 {
				s.do(strings.Repeat(size.order+" ", 100))
			}
			var h history
			for b.Loop() {
				h.add(0, testenv.Must(takeSample(s.pid)))
			}
		})
	}
}
