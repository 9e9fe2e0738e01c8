package main

import (
	"math"
	"testing"
	"time"
)

func TestConvergenceIsInterpolated(t *testing.T) {
	curve := []point{{0, 0, 0.2}, {1, 10, 0.8}, {2, 30, 1}, {3, 40, 0.7}}
	if got := reaching(curve, 0.85); math.Abs(got.Epochs-1.25)+math.Abs(got.Seconds-15) > 1e-9 {
		t.Errorf("reached 0.85 at %+v", got)
	}
	if got := reaching(curve[:2], 0.85); !math.IsNaN(got.Epochs) {
		t.Errorf("a run that never converges does so at %+v", got)
	}
}

func TestTargetComesFromFinishedRunsWithFewestBackups(t *testing.T) {
	ending := func(backup int, accuracy float64, stalled string) result {
		return result{trial: trial{Backup: backup}, Curve: []point{{Validation: accuracy}}, Stalled: stalled}
	}
	results := []result{ending(2, 0.5, ""), ending(0, 0.1, "stalled"), ending(1, 0.8, ""), ending(1, 0.9, "")}
	if got := convergenceTarget(results); math.Abs(got-0.84) > 1e-9 {
		t.Errorf("the target is %v", got)
	}
}

func TestIdealStepWaitsForAllButTheBackups(t *testing.T) {
	const steps = 3000
	for _, c := range []struct {
		straggler  string
		workers, b int
		low, high  float64
	}{
		{"none", 8, 0, 1, 1.05},
		{"slow", 8, 0, 9.9, 10.1},
		{"slow", 8, 1, 1, 1.05},
		{"dies", 8, 1, 1, 1.05},
		{"heavy", 1, 0, 2.4, 2.7}, // the mean of Pareto(1.5) cut off at 20 is 2.55
	} {
		d := delays{trial{c.straggler, c.b, 1}, time.Second, c.workers, steps}
		if mean := d.ideal(steps).Seconds() / steps; mean < c.low || mean > c.high {
			t.Errorf("%+v: a step takes %.3f step times", c, mean)
		}
	}
}
