// Package rank knows the environment variables by which a process is a rank of an MPI job.
package rank

import (
	"slices"
	"strings"
)

// marks are set by a launcher for each process that it starts: by Open MPI's, by those that
// speak PMIx or PMI, and by srun. A batch script has SLURM_PROCID too, but no step.
var marks = []string{"OMPI_COMM_WORLD_RANK=", "PMIX_RANK=", "PMI_RANK=", "SLURM_STEP_ID=", "SLURM_STEPID="}

// The launchers' own variables begin with these. mpirun passes its settings in the same form
// as a user's, so OMPI_MCA_ goes as a whole.
var prefixes = []string{
	"OMPI_", "ORTE_", "PRTE_", "PMIX_", "PMI_", "MPI_LOCALRANKID=", "MPI_LOCALNRANKS=",
	"SLURM_PMI", "SLURM_MPI_TYPE=", "SLURM_STEP_ID=", "SLURM_STEPID=", "SLURM_PROCID=",
}

// Strip returns env without what it has from own, the environment of a rank, and would make
// its process pass for one. What has been added to own stays, even if own has the same.
func Strip(env, own []string) []string {
	if !slices.ContainsFunc(own, func(v string) bool { return beginsWithAny(v, marks) }) {
		return env
	}
	inherited := map[string]bool{}
	for _, v := range own {
		inherited[v] = beginsWithAny(v, prefixes) && !strings.HasPrefix(v, "OMPI_ALLOW_RUN_AS_ROOT")
	}
	return slices.DeleteFunc(slices.Clone(env), func(v string) bool {
		defer delete(inherited, v)
		return inherited[v]
	})
}

func beginsWithAny(v string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(v, prefix) })
}
