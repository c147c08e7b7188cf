package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const rounds = 5

// tryTime lets go test and tenure test take turns, once each has filled the build cache.
func tryTime(w *workspace, m module) error {
	dir, err := w.unedited(m)
	if err != nil {
		return err
	}
	// Leaks that are known keep no test waiting.
	known := "-known=" + filepath.Join(w.scratch, m.String()+".json")
	plain := slices.Concat([]string{"go", "test", "-count=1"}, m.timedFlags)
	checked := slices.Concat([]string{w.tenure, "test", "-count=1", known}, m.timedFlags)
	for _, words := range [][]string{plain, append(slices.Clip(checked), "-record")} {
		if _, _, err := w.timeOf(dir, words); err != nil {
			return err
		}
	}
	var wall, cpu [2][]float64
	for range rounds {
		for side, words := range [][]string{plain, checked} {
			elapsed, used, err := w.timeOf(dir, words)
			if err != nil {
				return err
			}
			wall[side], cpu[side] = append(wall[side], elapsed.Seconds()), append(cpu[side], used.Seconds())
		}
	}
	loads, err := os.ReadFile("/proc/loadavg")
	load, _, _ := strings.Cut(string(loads), " ")
	fmt.Printf("%s: wall %s; CPU %s; load %s\n", m, summary(wall), summary(cpu), load)
	return err
}

// timeOf runs a command that must succeed. Its CPU time includes that of its children.
func (w *workspace) timeOf(dir string, words []string) (wall, cpu time.Duration, _ error) {
	if err := w.emptyTemp(); err != nil {
		return 0, 0, err
	}
	cmd, start := w.command(dir, words[0], words[1:]...), time.Now()
	if _, err := output(cmd); err != nil {
		return 0, 0, err
	}
	return time.Since(start), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}

// summary words the median of each side, and the median and range of the rounds' ratios.
func summary(seconds [2][]float64) string {
	var ratios []float64
	for round, plain := range seconds[0] {
		ratios = append(ratios, seconds[1][round]/plain)
	}
	return fmt.Sprintf("%.1f s to %.1f s, %.2f× (%.2f–%.2f)",
		median(seconds[0]), median(seconds[1]), median(ratios), slices.Min(ratios), slices.Max(ratios))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
