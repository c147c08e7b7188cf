//go:build sites

package sites

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

const mib = 1 << 20

// confine makes a cgroup of 256 MiB below the test's own, and returns a function that runs a role in it.
func confine(t *testing.T, s *lifecycle.Scope) func(role string) *exec.Cmd {
	own := regexp.MustCompile(`:memory:(.*)`).FindSubmatch(testenv.Must(os.ReadFile("/proc/self/cgroup")))
	if own == nil {
		testenv.Missing(t, "the memory controller of cgroups version 1; in version 2, a cgroup that has processes can limit no child")
	}
	dir := fmt.Sprintf("/sys/fs/cgroup/memory%s/tenure-%d", own[1], os.Getpid())
	require.NoError(t, os.Mkdir(dir, 0o755))
	testenv.Must(s.Defer("cgroup", func() error { return os.Remove(dir) }))
	require.NoError(t, os.WriteFile(dir+"/memory.limit_in_bytes", fmt.Append(nil, 256*mib), 0))
	return func(role string) *exec.Cmd {
		return under(testenv.Command(role, t.TempDir()), "sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, dir)
	}
}

// verdict says whether memory was given or refused.
func verdict(_ any, err error) string {
	if errors.Is(err, syscall.ENOMEM) {
		return "refused"
	}
	testenv.Check(err)
	return "given"
}

// cached is a role. It fills its cgroup with the kernel's records of names that do not exist.
func cached(args []string) {
	for i := range 1_200_000 {
		_ = syscall.Access(fmt.Sprint(args[0], "/", i), 0)
	}
	fmt.Println(verdict(shm.NewArray[byte](lifecycle.NewScope("cached"), shm.Shape{128 * mib})))
}

func TestKernelsCachesDoNotCountAsUsed(t *testing.T) {
	assert.Equal(t, "given", output(t, confine(t, checked(t))("cached")))
}

// untouched is a role.
func untouched([]string) {
	s := lifecycle.NewScope("untouched")
	first := testenv.Must(mmap.Anonymous(s, 150*mib))
	fmt.Println(verdict(mmap.Anonymous(s, 150*mib)), verdict(shm.NewArray[byte](s, shm.Shape{150 * mib})), verdict(arena.Slice[byte](testenv.Must(arena.New(s)), 150*mib)))
	clear(first.Bytes()[:100*mib]) // What is touched must not count twice.
	fmt.Println(verdict(mmap.Anonymous(s, 60*mib)))
	testenv.Check(first.Close())
	fmt.Println(verdict(mmap.Anonymous(s, 150*mib)))
}

func TestUntouchedMappingsCount(t *testing.T) {
	assert.Equal(t, "refused refused refused\ngiven\ngiven", output(t, confine(t, checked(t))("untouched")))
}

// rival is a role. For each line of input, it gives up any array and asks for another.
func rival([]string) {
	var a *shm.Array[byte]
	for s, lines := lifecycle.NewScope("rival"), bufio.NewScanner(os.Stdin); lines.Scan(); {
		err := a.Close()
		if lines.Text() == "take" {
			a, err = shm.NewArray[byte](s, shm.Shape{150 * mib})
		}
		fmt.Println(verdict(nil, err))
	}
}

func TestRanksThatAskAtOnceAreRefusedAndNotKilled(t *testing.T) {
	s := checked(t)
	command := confine(t, s)
	var ins []io.Writer
	var outs []*bufio.Scanner
	for range 3 {
		cmd := command("rival")
		ins, outs = append(ins, testenv.Must(cmd.StdinPipe())), append(outs, bufio.NewScanner(testenv.Must(cmd.StdoutPipe())))
		testenv.Must(proc.Start(s, cmd))
	}
	for range 10 {
		for _, order := range []string{"free", "take"} {
			testenv.Must(fmt.Fprintln(io.MultiWriter(ins...), order))
			refused := 0
			for _, out := range outs {
				require.True(t, out.Scan(), "a rank was killed")
				if out.Text() == "refused" {
					refused++
				}
			}
			assert.Equal(t, order == "take", refused >= 2)
		}
	}
}
