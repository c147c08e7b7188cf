package native

import "testing"

func TestClean(t *testing.T)      { tidy() }
func TestBlock(t *testing.T)      { leakBlock() }
func TestDescriptor(t *testing.T) { leakDescriptor() }
func TestHandle(t *testing.T)     { leakHandle() }

func TestCleanInParallel(t *testing.T)    { t.Parallel(); tidy() }
func TestParallelBlock(t *testing.T)      { t.Parallel(); leakBlock() }
func TestParallelDescriptor(t *testing.T) { t.Parallel(); leakDescriptor() }
func TestParallelHandle(t *testing.T)     { t.Parallel(); leakHandle() }
