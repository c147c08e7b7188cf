// Chart runs episodes twice, first leaving their shared arrays to the collector and
// then closing them with a scope, and draws what the kernel counted, as SVG.
//
//	go -C internal/tools/bench run ./chart > docs/episodes.svg
package main

import (
	"fmt"
	"log"
	"runtime"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

const (
	episodes   = 1000
	frameBytes = 1 << 20
	heapBytes  = 8 << 10 // of ordinary garbage in each episode, which is what wakes the collector
)

var garbage []byte

// A trace is the counts in each episode, while its array is open.
type trace struct{ descriptors, sharedMiB []float64 }

// sample takes care to allocate little, so as not to hurry the collector.
func (t *trace) sample() error {
	garbage = append(garbage[:0:0], make([]byte, heapBytes)...)
	n, err := countDescriptors()
	t.descriptors, t.sharedMiB = append(t.descriptors, float64(n)), append(t.sharedMiB, sharedMiB())
	return err
}

func collected(t *trace) error {
	g := segment.New()
	if err := g.CreateAnonymous("frame", frameBytes, false); err != nil {
		return err
	}
	wrapper := new([100]byte)
	runtime.AddCleanup(wrapper, func(g *segment.Segment) { _ = g.Release() }, g)
	defer runtime.KeepAlive(wrapper)
	clear(g.Mem)
	return t.sample()
}

func scoped(t *trace) error {
	return lifecycle.Run("episode", func(s *lifecycle.Scope) error {
		frame, err := shm.NewArray[byte](s, shm.Shape{frameBytes})
		if err != nil {
			return err
		}
		clear(frame.Data())
		return t.sample()
	})
}

func main() {
	var tenure, collector trace
	for _, side := range []struct {
		*trace
		episode func(*trace) error
	}{{&tenure, scoped}, {&collector, collected}} {
		for range episodes {
			if err := side.episode(side.trace); err != nil {
				log.Fatal(err)
			}
		}
	}
	fmt.Println(`<svg xmlns="http://www.w3.org/2000/svg" width="820" height="270" font-family="sans-serif" font-size="13">`)
	fmt.Println(`<rect width="820" height="270" fill="white"/>`)
	panel(50, "Open descriptors", collector.descriptors, tenure.descriptors)
	panel(460, "Shared memory, MiB", collector.sharedMiB, tenure.sharedMiB)
	fmt.Println(`</svg>`)
}

func panel(left float64, title string, collector, tenure []float64) {
	const width, top, bottom = 335.0, 65.0, 225.0
	peak := slices.Max(collector)
	text := func(x, y float64, anchor, colour string, content any) {
		fmt.Printf("<text x=\"%.0f\" y=\"%.0f\" text-anchor=\"%s\" fill=\"%s\">%v</text>\n", x, y, anchor, colour, content)
	}
	text(left, 22, "start", "black", `<tspan font-weight="bold">`+title+`</tspan>`)
	fmt.Printf("<path d=\"M%v %vV%vh%v\" fill=\"none\" stroke=\"#999\"/>\n", left, top, bottom, width)
	text(left-6, top+5, "end", "#555", int(peak))
	text(left-6, bottom+4, "end", "#555", 0)
	text(left+width/2, bottom+22, "middle", "#555", "episode")
	text(left+width, bottom+22, "end", "#555", "1,000")
	for i, line := range []struct {
		name, colour string
		values       []float64
	}{{"left to the collector", "#c2410c", collector}, {"in a scope", "#0369a1", tenure}} {
		var points strings.Builder
		for n, v := range line.values {
			// A straight stretch needs only its ends.
			if n == 0 || n == episodes-1 || 2*v != line.values[n-1]+line.values[n+1] {
				fmt.Fprintf(&points, "%.1f,%.1f ", left+width*float64(n)/episodes, bottom-(bottom-top)*v/peak)
			}
		}
		fmt.Printf("<polyline points=\"%s\" fill=\"none\" stroke=\"%s\" stroke-width=\"2\"/>\n", points.String(), line.colour)
		text(left+float64(i)*205, 45, "start", line.colour, fmt.Sprintf("%s: peak %.0f", line.name, slices.Max(line.values)))
	}
}
