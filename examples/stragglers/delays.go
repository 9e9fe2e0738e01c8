package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

var stragglerKinds = []string{"none", "slow", "heavy", "dies"}

const (
	slowdown     = 10  // of the slow worker
	tailIndex    = 1.5 // of the Pareto distribution, whose variance is then infinite
	longestDelay = 20  // step times
	never        = time.Duration(math.MaxInt64)
)

// delays says how long each gradient of a run takes. The straggler is the last worker.
type delays struct {
	trial
	StepTime time.Duration
	Workers  int
	Steps    int64
}

// of does not depend on b, so that the runs of one seed meet the same delays.
func (d delays) of(worker int, step int64) time.Duration {
	random := rand.New(rand.NewPCG(d.Seed<<32+uint64(worker), uint64(step)))
	factor := 0.95 + 0.1*random.Float64()
	switch straggler := worker == d.Workers-1; {
	case d.Straggler == "slow" && straggler:
		factor *= slowdown
	case d.Straggler == "heavy":
		factor = min(factor*math.Pow(1-random.Float64(), -1/tailIndex), longestDelay)
	case d.Straggler == "dies" && straggler && step >= d.Steps/3:
		return never
	}
	return time.Duration(factor * float64(d.StepTime))
}

// ideal returns how long some steps would take if nothing but the delays took time.
func (d delays) ideal(steps int64) (total time.Duration) {
	each := make([]time.Duration, d.Workers)
	for step := range steps {
		for worker := range each {
			each[worker] = d.of(worker, step)
		}
		slices.Sort(each)
		total += each[d.Workers-d.Backup-1]
	}
	return total
}
