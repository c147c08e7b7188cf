//go:build linux && !tenure_posix

package watch

import (
	"cmp"
	"math"
	"slices"
)

// fewestSamples is how many it takes to tell growth from chance.
const fewestSamples = 12

// growthRate returns how much a series gains each second, or zero if it is not growing.
// A rise of less than least does not count.
func growthRate(times, points []float64, least float64) float64 {
	if len(points) < fewestSamples {
		return 0
	}
	times, points = withoutBursts(times, points)
	n, low := len(points), withoutSpikes(points)
	// A leak can begin late, or be dwarfed by a warm-up, so the last half and quarter are judged too.
	// They count only if they end well above all that came before, which the last tooth of a saw does not.
	for _, from := range []int{0, n / 2, n - n/4} {
		if n-from < fewestSamples {
			break
		}
		if from > 0 && low[n-1]-slices.Max(low[:from]) < (low[n-1]-slices.Min(points[from:]))/4 {
			continue
		}
		if rate := steadyRate(times[from:], points[from:], least); rate > 0 {
			return rate
		}
	}
	return 0
}

// withoutBursts leaves out the points that are far above where the series ends. What they held
// has been given back, and would hide a leak beneath it.
func withoutBursts(times, points []float64) (keptTimes, keptPoints []float64) {
	end := slices.Max(withoutSpikes(points)[len(points)*5/6:])
	ceiling := end + (end - slices.Min(points))
	for i, point := range points {
		if point <= ceiling {
			keptTimes, keptPoints = append(keptTimes, times[i]), append(keptPoints, point)
		}
	}
	return keptTimes, keptPoints
}

// steadyRate is growthRate for one stretch of a series.
func steadyRate(times, points []float64, least float64) float64 {
	// Noise has no order, and a single step has none on either side of it.
	step := bestStep(points)
	if orderScore(points) < 3.5 || orderScore(points[:step], points[step:]) < 2.5 {
		return 0
	}
	curve := risingFit(withoutSpikes(points))
	rise := curve[len(curve)-1] - curve[0]
	if rise < least || floorRise(points) < rise/4 {
		return 0
	}

	// The curve passes each tenth of its rise at one of these points. Growth takes several, is
	// spread over time, and has not paused at the end for much longer than it did on the way.
	var passes []int
	for tenth := 1.0; tenth < 10; tenth++ {
		i, _ := slices.BinarySearch(curve, curve[0]+rise*tenth/10)
		passes = append(passes, i)
	}
	passes = slices.Compact(passes)
	first, last, longestPause := passes[0], passes[len(passes)-1], 0
	for i := 1; i < len(passes); i++ {
		longestPause = max(longestPause, passes[i]-passes[i-1])
	}
	n := len(points)
	if len(passes) < 3 || last-first < n/5 || n-1-last > longestPause*3/2+n/10 {
		return 0
	}
	return slope(times[first:], points[first:])
}

// orderScore is the Mann-Kendall statistic: by how many standard deviations rising pairs of
// points outnumber falling ones. It compares points only within each part.
func orderScore(parts ...[]float64) float64 {
	spread := func(n int) float64 { return float64(n*(n-1)*(2*n+5)) / 18 }
	score, variance := 0, 0.0
	for _, points := range parts {
		ties := map[float64]int{}
		for i, later := range points {
			ties[later]++
			for _, earlier := range points[:i] {
				score += cmp.Compare(later, earlier)
			}
		}
		variance += spread(len(points))
		for _, n := range ties {
			variance -= spread(n)
		}
	}
	return float64(score) / math.Sqrt(max(variance, 1))
}

// bestStep returns where a single step up would explain the most of a series.
func bestStep(points []float64) (step int) {
	average, shortfall, best := mean(points), 0.0, 0.0
	for i := 1; i < len(points); i++ {
		shortfall += average - points[i-1]
		if fit := shortfall / math.Sqrt(float64(i*(len(points)-i))); fit > best {
			step, best = i, fit
		}
	}
	return step
}

// withoutSpikes lowers each point to the least of itself and the two before it.
func withoutSpikes(points []float64) []float64 {
	low := make([]float64, len(points))
	for i := range low {
		low[i] = slices.Min(points[max(i-2, 0) : i+1])
	}
	return low
}

// risingFit returns the nearest curve that never falls, by pooling neighbours that are out of order.
func risingFit(points []float64) (curve []float64) {
	type pool struct{ sum, size float64 }
	var pools []pool
	for _, point := range points {
		p := pool{point, 1}
		for _, before := range slices.Backward(pools) {
			if before.sum/before.size <= p.sum/p.size {
				break
			}
			p, pools = pool{p.sum + before.sum, p.size + before.size}, pools[:len(pools)-1]
		}
		pools = append(pools, p)
	}
	for _, p := range pools {
		curve = append(curve, slices.Repeat([]float64{p.sum / p.size}, int(p.size))...)
	}
	return curve
}

// floorRise returns how far the lowest point of the last third is above that of the first,
// less half the furthest that the floor fell on the way. A sawtooth gives back all that it gains.
func floorRise(points []float64) float64 {
	var floors [6]float64
	fall := 0.0
	for i := range floors {
		floors[i] = slices.Min(points[i*len(points)/6 : (i+1)*len(points)/6])
		fall = max(fall, slices.Max(floors[:i+1])-floors[i])
	}
	return min(floors[4], floors[5]) - min(floors[0], floors[1]) - fall/2
}

// slope fits a line by least squares.
func slope(times, points []float64) float64 {
	midTime, midPoint := mean(times), mean(points)
	var covariance, variance float64
	for i, t := range times {
		covariance += (t - midTime) * (points[i] - midPoint)
		variance += (t - midTime) * (t - midTime)
	}
	return covariance / variance
}

func mean(values []float64) (average float64) {
	for _, v := range values {
		average += v
	}
	return average / float64(len(values))
}
