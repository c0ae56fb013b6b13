package main

import (
	"bytes"
	"context"
	"image/color"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/report"
)

// The two hues stay apart under every common colour blindness.
var (
	orange    = color.RGBA{0xd5, 0x5e, 0x00, 0xff}
	blue      = color.RGBA{0x00, 0x72, 0xb2, 0xff}
	midBlue   = color.RGBA{0x8f, 0xc1, 0xe0, 0xff}
	lightBlue = color.RGBA{0xd6, 0xe8, 0xf4, 0xff}
	grey      = color.Gray{0x70}
	lightGrey = color.Gray{0xec}
)

const (
	columns     = 3
	panelWidth  = 220
	panelHeight = 135

	tallPanelHeight = 175
)

func newPanel(title string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Title.Padding = title, 3
	p.Title.TextStyle.Font, p.Legend.TextStyle.Font = sans(10), sans(10)
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(9), sans(8)
		axis.Color, axis.Tick.Color, axis.Tick.Length, axis.Padding = grey, grey, 3, 0
	}
	return p
}

func sans(size font.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

// ticks labels the multiples of step up to last.
func ticks(step, last float64) (marks plot.ConstantTicks) {
	for at := 0.0; at <= last; at += step {
		marks = append(marks, plot.Tick{Value: at, Label: report.Count(at)})
	}
	return marks
}

func line(c color.Color, points plotter.XYs, dashes ...vg.Length) *plotter.Line {
	return &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: c, Width: 1.2, Dashes: dashes}}
}

// band fills the space between two lines.
func band(c color.Color, low, high plotter.XYs) *plotter.Polygon {
	edge := slices.Clone(high)
	slices.Reverse(edge)
	return &plotter.Polygon{XYs: []plotter.XYs{append(edge, low...)}, Color: c}
}

func level(from, to, y int) plotter.XYs {
	return plotter.XYs{{X: float64(from), Y: float64(y)}, {X: float64(to), Y: float64(y)}}
}

// An entry is a line of a legend.
type entry struct {
	text string
	mark plot.Thumbnailer
}

// legend is a panel that only explains the others.
func legend(entries ...entry) *plot.Plot {
	p := newPanel("")
	p.HideAxes()
	p.X.Tick.Marker, p.Y.Tick.Marker = plot.ConstantTicks{}, plot.ConstantTicks{}
	p.Legend.Top, p.Legend.Left, p.Legend.Padding = true, true, 4
	for _, e := range entries {
		p.Legend.Add(e.text, e.mark)
	}
	return p
}

func perSecond(counts []int) (points plotter.XYs) {
	for second, n := range counts {
		points = append(points, plotter.XY{X: float64(second) + 0.5, Y: float64(n)})
	}
	return points
}

// drawOutage draws one row of panels. The first has the room for the legend.
func drawOutage(path string, timelines []report.Timeline) error {
	top := 0
	for _, t := range timelines {
		top = max(top, slices.Max(t.Attempts)*21/20)
	}
	var panels []*plot.Plot
	for i, t := range timelines {
		seconds := len(t.Attempts)
		outage := band(lightGrey, level(t.Down, t.Up, 0), level(t.Down, t.Up, top))
		capacity := line(grey, level(0, seconds, t.Capacity), 2, 2)
		attempts := line(orange, perSecond(t.Attempts))
		successes := &plotter.Line{XYs: perSecond(t.Successes), FillColor: midBlue}

		p := newPanel(strings.TrimSpace(t.Name + "\n" + t.Note))
		p.Add(outage, successes, capacity, attempts)
		p.X.Label.Text, p.X.Tick.Marker = "seconds", ticks(20, float64(seconds))
		p.Y.Tick.Marker = ticks(float64(t.Capacity), float64(top))
		if i == 0 {
			p.Legend.Top, p.Legend.TextStyle.Font, p.Legend.ThumbnailWidth, p.Legend.Padding = true, sans(9), 12, 2
			p.Legend.Add("attempts a second", attempts)
			p.Legend.Add("successes a second", band(midBlue, nil, nil))
			p.Legend.Add("server's capacity", capacity)
			p.Legend.Add("server is down", outage)
		}
		panels = append(panels, p)
	}
	return save(path, panels, tallPanelHeight)
}

// waitsAfter returns, for each of the first attempts, the sorted waits that
// follow it in many calls.
func waitsAfter(attempts int, opts []retry.Option) ([][]time.Duration, error) {
	waits := make([][]time.Duration, attempts)
	for seed := range uint64(10_000) {
		loop := retry.NewLoop(context.Background(), append(opts, retry.Forever(), retry.Seed(seed))...)
		for i := range waits {
			wait, stop := loop.Decide(retry.ErrNotDone)
			if stop != nil {
				return nil, stop
			}
			waits[i] = append(waits[i], wait)
		}
	}
	for _, w := range waits {
		slices.Sort(w)
	}
	return waits, nil
}

func drawSchedules(path string) error {
	const attempts, limit = 10, 30 * time.Second
	exponential := retry.Exponential(time.Second, limit)
	var panels []*plot.Plot
	var key *plot.Plot
	for _, c := range []struct {
		title string
		opts  []retry.Option
	}{
		{"Exponential(1s, 30s)", []retry.Option{exponential}},
		{"Exponential(1s, 30s), NoJitter()", []retry.Option{exponential, retry.NoJitter()}},
		{"Exponential(1s, 30s), Jitter(0.5)", []retry.Option{exponential, retry.Jitter(0.5)}},
		{"Exponential(1s, 30s), AddedJitter(5s)", []retry.Option{exponential, retry.AddedJitter(5 * time.Second)}},
		{"Exponential(1s, 30s), DecorrelatedJitter()", []retry.Option{exponential, retry.DecorrelatedJitter()}},
		{"Exponential(1s, 30s), Factor(1.5)", []retry.Option{exponential, retry.Factor(1.5)}},
		{"Linear(4s, 30s)", []retry.Option{retry.Linear(4*time.Second, limit)}},
		{"Fixed(10s)", []retry.Option{retry.Fixed(10 * time.Second)}},
	} {
		waits, err := waitsAfter(attempts, c.opts)
		if err != nil {
			return err
		}
		quantile := func(q float64) (points plotter.XYs) {
			for i, w := range waits {
				points = append(points, plotter.XY{X: float64(i + 1), Y: w[int(q*float64(len(w)-1))].Seconds()})
			}
			return points
		}
		all, half := band(lightBlue, quantile(0), quantile(1)), band(midBlue, quantile(0.25), quantile(0.75))
		median := line(blue, quantile(0.5))

		p := newPanel(c.title)
		p.Add(all, half, median)
		p.X.Label.Text, p.X.Tick.Marker = "after attempt", ticks(1, attempts)[1:]
		p.Y.Label.Text, p.Y.Tick.Marker = "wait, seconds", ticks(10, limit.Seconds())
		p.Y.Min, p.Y.Max = 0, limit.Seconds()+1
		panels = append(panels, p)
		key = legend(entry{"the median of 10,000 calls", median}, entry{"the middle half", half}, entry{"all of them", all})
	}
	return save(path, append(panels, key), panelHeight)
}

// needless is what a browser can do without: a coordinate's digits past the
// tenths, and the defaults of a font. A number before × is in a title.
var needless = regexp.MustCompile(`(\.\d)\d+([^\d×])|font-(?:variant|weight|style):normal;`)

// save lays panels out in rows and writes them as SVG.
func save(path string, panels []*plot.Plot, height int) error {
	grid := slices.Collect(slices.Chunk(panels, columns))
	svg := vgsvg.New(columns*panelWidth, vg.Length(len(grid)*height))
	canvas := draw.New(svg)
	canvas.SetColor(color.White) // for readers with a dark theme
	canvas.Fill(canvas.Path())
	tiles := draw.Tiles{Rows: len(grid), Cols: columns, PadX: 12, PadY: 8, PadTop: 6, PadBottom: 6, PadLeft: 6, PadRight: 6}
	for i, p := range panels {
		p.BackgroundColor = nil
		p.Draw(tiles.At(canvas, i%columns, i/columns))
	}
	var text bytes.Buffer
	if _, err := svg.WriteTo(&text); err != nil {
		return err
	}
	small := needless.ReplaceAll(text.Bytes(), []byte("$1$2"))
	small = bytes.ReplaceAll(small, []byte("font-family:Liberation Sans"), []byte("font-family:Arial,sans-serif")) // the same widths
	return os.WriteFile(path, small, 0o644)
}
