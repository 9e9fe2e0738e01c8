package main

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// palette is Okabe and Ito's, whose colours stay apart for the colour-blind.
var palette = []color.NRGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
	{230, 159, 0, 255}, {86, 180, 233, 255}, {0, 0, 0, 255},
}

func (s *study) writePlots(results []result, measures []measure, target float64) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	var byTime, byEpochs, byBackup []*plot.Plot
	for _, straggler := range s.Stragglers {
		byTime = append(byTime, s.curves(results, straggler, target, "seconds", func(p point) float64 { return p.Seconds }))
		byEpochs = append(byEpochs, s.curves(results, straggler, target, "epochs", func(p point) float64 { return p.Epochs }))
	}
	for i, m := range measures {
		byBackup = append(byBackup, s.againstBackups(results, m, i == 0))
	}
	return errors.Join(s.savePanels("accuracy-by-time.png", byTime, 2), s.savePanels("accuracy-by-epochs.png", byEpochs, 2),
		s.savePanels("measures-by-b.png", byBackup, 3))
}

func newPanel(title, x, y string) *plot.Plot {
	p, grid := plot.New(), plotter.NewGrid()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{230}, color.Gray{230}
	p.X.Tick.Marker, p.Y.Tick.Marker, p.Legend.Padding = plot.TickerFunc(roundTicks), plot.TickerFunc(roundTicks), 2
	p.Add(grid)
	return p
}

// roundTicks marks an axis at up to seven multiples of 1, 2 or 5 times a power of ten.
func roundTicks(low, high float64) (ticks []plot.Tick) {
	least := (high - low) / 7
	power := math.Pow(10, math.Floor(math.Log10(least)))
	steps := []float64{power, 2 * power, 5 * power, 10 * power}
	step := steps[max(0, slices.IndexFunc(steps, func(step float64) bool { return step >= least }))]
	for i := math.Ceil(low / step); i*step <= high; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: strconv.FormatFloat(i*step, 'g', 6, 64)})
	}
	return ticks
}

// curves draws the mean accuracy for each b, in a band from the worst seed to the best.
func (s *study) curves(results []result, straggler string, target float64, unit string, x func(point) float64) *plot.Plot {
	p := newPanel("stragglers: "+straggler, unit, "validation accuracy, %")
	for i, backup := range s.Backups {
		runs := runsOf(results, straggler, backup)
		shortest := slices.MinFunc(runs, func(a, b result) int { return len(a.Curve) - len(b.Curve) })
		var mean, worst, best plotter.XYs
		for at := range shortest.Curve {
			var xs, ys []float64
			for _, r := range runs {
				xs, ys = append(xs, x(r.Curve[at])), append(ys, 100*r.Curve[at].Validation)
			}
			middle := stat.Mean(xs, nil)
			mean = append(mean, plotter.XY{X: middle, Y: stat.Mean(ys, nil)})
			worst, best = append(worst, plotter.XY{X: middle, Y: slices.Min(ys)}), append(best, plotter.XY{X: middle, Y: slices.Max(ys)})
		}
		slices.Reverse(best)
		faint, name := palette[i%len(palette)], fmt.Sprint("b = ", backup)
		line := &plotter.Line{XYs: mean, LineStyle: draw.LineStyle{Color: faint, Width: 1.5}}
		faint.A = 40
		if shortest.Stalled != "" {
			name += ", stalls at ×"
			p.Add(&plotter.Scatter{XYs: mean[len(mean)-1:], GlyphStyle: draw.GlyphStyle{Color: line.Color, Radius: 9, Shape: draw.CrossGlyph{}}})
		}
		p.Add(&plotter.Polygon{XYs: []plotter.XYs{append(worst, best...)}, Color: faint}, line)
		p.Legend.Add(name, line)
	}
	if !math.IsNaN(target) {
		converged := plotter.NewFunction(func(float64) float64 { return 100 * target })
		converged.Dashes = plotutil.Dashes(2)
		p.Add(converged)
		p.Legend.Add("converged", converged)
		p.Y.Min, p.Y.Max = 100*target-6, max(p.Y.Max, 100*target+2) // the runs differ near the top
	}
	return p
}

// againstBackups draws a measure's mean for each kind of straggler, with bars from the lowest seed
// to the highest. The kinds are moved a little apart, or they would hide each other.
func (s *study) againstBackups(results []result, m measure, legend bool) *plot.Plot {
	p := newPanel(m.title, "backup workers, b", "")
	var ticks plot.ConstantTicks
	for _, backup := range s.Backups {
		ticks = append(ticks, plot.Tick{Value: float64(backup), Label: strconv.Itoa(backup)})
	}
	for i, straggler := range s.Stragglers {
		style := draw.LineStyle{Color: palette[i], Width: 1.5}
		bars := &plotter.YErrorBars{LineStyle: style, CapWidth: 5}
		for _, backup := range s.Backups {
			if values := m.over(runsOf(results, straggler, backup)); len(values) > 0 {
				mean, shift := stat.Mean(values, nil), 0.08*(float64(i)-float64(len(s.Stragglers)-1)/2)
				bars.XYs = append(bars.XYs, plotter.XY{X: float64(backup) + shift, Y: mean})
				bars.YErrors = append(bars.YErrors, struct{ Low, High float64 }{mean - slices.Min(values), slices.Max(values) - mean})
			}
		}
		line := &plotter.Line{XYs: bars.XYs, LineStyle: style}
		dots := &plotter.Scatter{XYs: bars.XYs, GlyphStyle: draw.GlyphStyle{Color: palette[i], Radius: 2.5, Shape: draw.CircleGlyph{}}}
		if len(bars.XYs) > 0 {
			p.Add(line, bars, dots)
		}
		if legend {
			p.Legend.Add(straggler, line, dots)
			p.Y.Min = 0
		}
	}
	p.Legend.Top, p.X.Tick.Marker = true, ticks
	p.X.Min, p.X.Max = float64(s.Backups[0])-0.3, float64(slices.Max(s.Backups))+0.3
	return p
}

func (s *study) savePanels(name string, panels []*plot.Plot, columns int) error {
	const pad = 4 * vg.Millimeter
	columns = min(columns, len(panels))
	tiles := draw.Tiles{Cols: columns, Rows: (len(panels) + columns - 1) / columns, PadX: pad, PadY: pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	image := vgimg.New(10*vg.Inch, vg.Length(tiles.Rows)*3.4*vg.Inch)
	for i, p := range panels {
		p.Draw(tiles.At(draw.New(image), i%columns, i/columns))
	}
	var png bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&png); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.Out, name), png.Bytes(), 0o644)
}
