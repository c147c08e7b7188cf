package rank

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyARanksEnvironmentIsStripped(t *testing.T) {
	kept := []string{"PATH=/bin", "SLURM_JOB_ID=7", "SLURM_LOCALID=1", "OMP_NUM_THREADS=1", "OMPI_ALLOW_RUN_AS_ROOT=1", "A=PMI_RANK=0"}
	settings := slices.Concat(kept, []string{"OMPI_MCA_btl=self", "SLURM_PROCID=0"})
	assert.Equal(t, settings, Strip(settings, settings))
	for _, launcher := range [][]string{
		{"OMPI_COMM_WORLD_RANK=1", "PMIX_SERVER_URI4=x"}, {"PMI_RANK=1", "PMI_FD=5", "MPI_LOCALRANKID=1"}, {"SLURM_STEP_ID=0", "SLURM_PMIX_MAPPING_SERV=x"},
	} {
		own, added := slices.Concat(settings, launcher), []string{"OMPI_MCA_btl=self", "OMPI_MCA_pml=ob1"}
		assert.Equal(t, slices.Concat(kept, added), Strip(slices.Concat(own, added), own))
	}
}
