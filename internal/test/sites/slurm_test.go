//go:build sites

package sites

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm"
)

const slurmConf = `ClusterName=test
SlurmctldHost=HOST(127.0.0.1)
SlurmUser=root
AuthInfo=socket=DIR/munge.socket
StateSaveLocation=DIR
SlurmdSpoolDir=DIR/spool
SlurmctldPidFile=DIR/slurmctld.pid
SlurmdPidFile=DIR/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=HOST NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=HOST Default=YES
`

// A cluster is one node of Slurm, with the examples built for it.
type cluster struct {
	*testing.T
	scope *lifecycle.Scope
	dir   string
}

func (c cluster) run(args ...string) string {
	c.Helper()
	return output(c.T, exec.Command(args[0], args[1:]...))
}

// await polls, since Slurm sends no events. It allows for Slurm's looking at time limits twice a minute.
func (c cluster) await(what string, reached func() bool) {
	c.Helper()
	for began := time.Now(); !reached(); time.Sleep(100 * time.Millisecond) {
		require.Less(c, time.Since(began), 3*time.Minute, what)
	}
}

func startCluster(t *testing.T) cluster {
	dir := t.TempDir()
	c := cluster{t, checked(t), dir}
	host, _, _ := strings.Cut(testenv.Must(os.Hostname()), ".")
	require.NoError(t, os.WriteFile(dir+"/slurm.conf", []byte(strings.NewReplacer("DIR", dir, "HOST", host).Replace(slurmConf)), 0o600))
	require.NoError(t, os.WriteFile(dir+"/munge.key", []byte(rand.Text()+rand.Text()), 0o600))
	t.Setenv("SLURM_CONF", dir+"/slurm.conf")
	c.run("go", "build", "-tags", "mpi", "-o", dir, "../../../examples/checkpoint", "../../../examples/mpi")
	serve := func(args ...string) { testenv.Must(proc.Start(c.scope, exec.Command(args[0], args[1:]...))) }
	serve("munged", "--foreground", "--force", "--socket="+dir+"/munge.socket", "--key-file="+dir+"/munge.key", "--pid-file="+dir+"/munge.pid", "--seed-file="+dir+"/munge.seed")
	c.await("munge listens", func() bool { _, err := os.Stat(dir + "/munge.pid"); return err == nil })
	serve("slurmctld", "-D")
	serve("slurmd", "-D")
	c.await("the node is idle", func() bool { return c.run("sinfo", "-h", "-o", "%t") == "idle" })
	return c
}

// job submits the example's script, has it disturbed, and returns the step that each task has saved.
func (c cluster) job(from []int64, disturb func(id string), options ...string) (saved []int64) {
	log := filepath.Join(c.TempDir(), "log")
	text := func() string { b, _ := os.ReadFile(log); return string(b) }
	id := c.run(append(append([]string{"sbatch", "--parsable", "--output", log}, options...), "../../../examples/checkpoint/job.sh", c.dir+"/checkpoint", c.dir)...)
	c.await("both tasks have started", func() bool { return strings.Count(text(), "starting at") == 2 })
	disturb(id)
	c.await("the job is over", func() bool { return c.run("squeue", "-h") == "" })

	for task := range 2 {
		walkers := testenv.Must(shm.Load[struct{ Steps int64 }](c.scope, fmt.Sprintf("%s/walkers-%d.npy", c.dir, task))).Data()
		saved = append(saved, walkers[0].Steps)
		assert.Equal(c, walkers[0], walkers[len(walkers)-1])
		assert.Contains(c, text(), fmt.Sprintln("starting at step", from[task]))
		assert.Contains(c, text(), fmt.Sprintln("saved at step", saved[task]))
	}
	assert.NotContains(c, text(), "checkpoint:")
	for _, exe := range testenv.Must(filepath.Glob("/proc/*/exe")) {
		program, _ := os.Readlink(exe)
		assert.NotEqual(c, c.dir+"/checkpoint", program, "a process is left")
	}
	assert.Empty(c, testenv.Must(filepath.Glob(c.dir+"/.tenure*")))
	return saved
}

func TestUnderSlurm(t *testing.T) {
	c := startCluster(t)
	t.Setenv("OMPI_MCA_pml", "ob1")
	t.Setenv("OMPI_MCA_btl", "self,vader")
	// The example exits with 3 if MPI itself leaks, which that of Debian 12 does with ompio.
	assert.Contains(t, c.run("srun", "--mpi=pmix", "-n", "4", "env", "OMPI_MCA_io=romio321", c.dir+"/mpi", "-out", c.dir+"/results", "-n", "160"), "4 ranks wrote")

	saved := c.job([]int64{0, 0}, func(id string) { c.run("scancel", id) })
	saved = c.job(saved, func(id string) {
		c.run("scontrol", "suspend", id)
		time.Sleep(10 * time.Second) // Slurm stops the job within two seconds, and its workers' Timeout is five.
		c.run("scontrol", "resume", id)
		time.Sleep(2 * time.Second) // A worker that was to be killed for it would be by now.
		c.run("scancel", id)
	})
	later := c.job(saved, func(string) {}, "--time=1")
	assert.Greater(t, later[0], saved[0])
}
