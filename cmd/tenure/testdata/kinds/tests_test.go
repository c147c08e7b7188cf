package kinds

import "testing"

func TestFile(t *testing.T)             { leakFile(t) }
func TestCollectedFile(t *testing.T)    { leakCollectedFile(t) }
func TestCollectedMapping(t *testing.T) { leakCollectedMapping(t) }
func TestRaw(t *testing.T)              { leakRaw(t) }
func TestCopy(t *testing.T)             { leakCopy(t) }
func TestReceived(t *testing.T)         { leakReceived(t) }
func TestMappings(t *testing.T)         { leakMappings(t) }
func TestChildren(t *testing.T)         { leakChildren(t) }
func TestNames(t *testing.T)            { leakNames(t) }
func TestGoroutine(t *testing.T)        { leakGoroutine(t) }
func TestInSubtest(t *testing.T)        { leakInSubtest(t) }
func TestFromAGoroutine(t *testing.T)   { leakFromAGoroutine(t) }

func TestParallelFile(t *testing.T)             { t.Parallel(); leakFile(t) }
func TestParallelCollectedFile(t *testing.T)    { t.Parallel(); leakCollectedFile(t) }
func TestParallelCollectedMapping(t *testing.T) { t.Parallel(); leakCollectedMapping(t) }
func TestParallelRaw(t *testing.T)              { t.Parallel(); leakRaw(t) }
func TestParallelCopy(t *testing.T)             { t.Parallel(); leakCopy(t) }
func TestParallelReceived(t *testing.T)         { t.Parallel(); leakReceived(t) }
func TestParallelMappings(t *testing.T)         { t.Parallel(); leakMappings(t) }
func TestParallelChildren(t *testing.T)         { t.Parallel(); leakChildren(t) }
func TestParallelNames(t *testing.T)            { t.Parallel(); leakNames(t) }
func TestParallelGoroutine(t *testing.T)        { t.Parallel(); leakGoroutine(t) }
func TestParallelInSubtest(t *testing.T)        { t.Parallel(); leakInSubtest(t) }
func TestParallelFromAGoroutine(t *testing.T)   { t.Parallel(); leakFromAGoroutine(t) }
