package procfs

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAvailableMemoryIsTheTightestBound(t *testing.T) {
	files := map[string]string{
		"/proc/meminfo":                               "MemTotal: 9000 kB\nMemAvailable:    900 kB\nSwapFree:   100 kB\nSReclaimable: 4 kB\n",
		"/sys/fs/cgroup/job/step/memory.max":          "max\n",
		"/sys/fs/cgroup/job/memory.max":               "500000\n",
		"/sys/fs/cgroup/job/memory.current":           "400000\n",
		"/sys/fs/cgroup/job/memory.stat":              "anon 1\ninactive_file 20000\nactive_file 3000\nslab_reclaimable 400\nslab 900\n",
		"/sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",

		"/sys/fs/cgroup/memory/old/memory.limit_in_bytes":      "70000\n",
		"/sys/fs/cgroup/memory/old/memory.usage_in_bytes":      "60000\n",
		"/sys/fs/cgroup/memory/old/memory.kmem.usage_in_bytes": "5000\n",
		"/sys/fs/cgroup/memory/old/memory.stat":                "inactive_file 1\ntotal_inactive_file 500\n",
	}
	read := func(path string) ([]byte, error) {
		if text, ok := files[path]; ok {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	}
	for cgroups, want := range map[string][]any{
		"":                              {int64(1024000), "the machine"},
		"0::/job/step\n":                {int64(123400), "the cgroup /sys/fs/cgroup/job"},
		"4:cpu,memory:/old\n1:pids:/\n": {int64(10500 + 4096), "the cgroup /sys/fs/cgroup/memory/old"},
	} {
		n, bound := availableMemory(read, parseCgroups([]byte(cgroups)))
		assert.Equal(t, want, []any{n, bound})
	}
}

func TestAvailableTasksIsTheTightestBound(t *testing.T) {
	files := map[string]string{
		"/proc/loadavg":                        "0.10 0.20 0.30 2/100 4321\n",
		"/proc/sys/kernel/threads-max":         "1000\n",
		"/proc/sys/kernel/pid_max":             "32768\n",
		"/sys/fs/cgroup/job/step/pids.max":     "max\n",
		"/sys/fs/cgroup/job/pids.max":          "50\n",
		"/sys/fs/cgroup/job/pids.current":      "20\n",
		"/sys/fs/cgroup/pids/old/pids.max":     "5\n",
		"/sys/fs/cgroup/pids/old/pids.current": "7\n",
	}
	read := func(path string) ([]byte, error) { return []byte(files[path]), nil }
	for cgroups, want := range map[string][]any{
		"":                             {int64(900), "kernel.threads-max"},
		"0::/job/step\n":               {int64(30), "pids.max of the cgroup /sys/fs/cgroup/job"},
		"4:memory:/job\n1:pids:/old\n": {int64(0), "pids.max of the cgroup /sys/fs/cgroup/pids/old"},
	} {
		n, bound := availableTasks(read, []byte(cgroups))
		assert.Equal(t, want, []any{n, bound})
	}
}
