package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"text/tabwriter"

	"gonum.org/v1/gonum/stat"
)

// measure is a figure of one run: NaN if the run has none.
type measure struct {
	column, title string
	decimals      int
	of            func(*result) float64
}

// measures lists the three that the study is about, and then those that explain them.
func measures(target float64) []measure {
	finished := func(of func(*result) float64) func(*result) float64 {
		return func(r *result) float64 {
			if r.Stalled != "" {
				return math.NaN()
			}
			return of(r)
		}
	}
	return []measure{
		{"seconds_per_epoch", "seconds per epoch", 2, finished((*result).secondsPerEpoch)},
		{"epochs_to_converge", "epochs to converge", 1, finished(func(r *result) float64 { return reaching(r.Curve, target).Epochs })},
		{"test_accuracy_percent", "test accuracy, %", 1, finished(func(r *result) float64 { return 100 * r.Accuracy })},
		{"seconds_to_converge", "seconds to converge", 1, finished(func(r *result) float64 { return reaching(r.Curve, target).Seconds })},
		{"batches_used_percent", "batches used, %", 0, finished(func(r *result) float64 { return 100 * r.BatchesUsed })},
		{"nodes_used_percent", "nodes used, %", 1, finished(func(r *result) float64 { return 100 * r.NodesUsed })},
		{"compute_percent", "real compute, %", 1, func(r *result) float64 { return 100 * r.Compute }},
		{"overhead_percent", "overhead, %", 1, func(r *result) float64 { return 100 * r.Overhead }},
	}
}

// convergenceTarget is a point below the mean final validation accuracy of the finished runs that
// have the fewest backups.
func convergenceTarget(results []result) float64 {
	var finals []float64
	fewest := math.MaxInt
	for _, r := range results {
		if r.Stalled == "" && r.Backup < fewest {
			fewest, finals = r.Backup, nil
		}
		if r.Stalled == "" && r.Backup == fewest {
			finals = append(finals, r.last().Validation)
		}
	}
	return stat.Mean(finals, nil) - 0.01
}

// reaching returns where the line through a curve's points first reaches the target, or NaNs.
func reaching(curve []point, target float64) point {
	switch i := slices.IndexFunc(curve, func(p point) bool { return p.Validation >= target }); i {
	case -1:
		return point{math.NaN(), math.NaN(), target}
	case 0:
		return curve[0]
	default:
		a, b := curve[i-1], curve[i]
		share := (target - a.Validation) / (b.Validation - a.Validation)
		return point{a.Epochs + share*(b.Epochs-a.Epochs), a.Seconds + share*(b.Seconds-a.Seconds), target}
	}
}

// runsOf returns a case's run for each seed.
func runsOf(results []result, straggler string, backup int) []result {
	return slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.Straggler != straggler || r.Backup != backup })
}

// over returns the measure of those runs that have it.
func (m measure) over(runs []result) (values []float64) {
	for i := range runs {
		if value := m.of(&runs[i]); !math.IsNaN(value) {
			values = append(values, value)
		}
	}
	return values
}

func (m measure) summary(runs []result) string {
	values := m.over(runs)
	if len(values) == 0 {
		return "-"
	}
	text := fmt.Sprintf("%.*f", m.decimals, stat.Mean(values, nil))
	if spread := fmt.Sprintf("%.*f", m.decimals, stat.StdDev(values, nil)); len(values) > 1 {
		text += " ± " + spread
	}
	if len(values) < len(runs) {
		text += fmt.Sprintf(" (%d of %d)", len(values), len(runs))
	}
	return text
}

func (s *study) report(results []result) error {
	target := convergenceTarget(results)
	all := measures(target)
	if err := errors.Join(s.writeTables(results, all), s.writePlots(results, all[:3], target)); err != nil {
		return err
	}
	fmt.Printf("\nMean ± deviation over the seeds. A run has converged at %.1f%% validation accuracy.\n", 100*target)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(out, "stragglers\tb")
	for _, m := range all {
		fmt.Fprint(out, "\t", m.title)
	}
	for _, straggler := range s.Stragglers {
		for _, backup := range s.Backups {
			fmt.Fprintf(out, "\n%s\t%d", straggler, backup)
			for _, m := range all {
				fmt.Fprint(out, "\t", m.summary(runsOf(results, straggler, backup)))
			}
		}
	}
	fmt.Fprintf(out, "\n\nThe CSV files and the plots are in %s.\n", s.Out)
	for _, r := range results {
		if r.Overhead > s.MaxOverhead {
			fmt.Fprintf(out, "warning: %.0f%% of run %s measured this machine and not the delays; run again to repeat it, "+
				"or use a lower --parallel or a longer --step-time\n", 100*r.Overhead, r.trial)
		}
	}
	return out.Flush()
}

func (s *study) writeTables(results []result, all []measure) error {
	runs := [][]string{{"stragglers", "b", "seed", "finished"}}
	for _, m := range all {
		runs[0] = append(runs[0], m.column)
	}
	curves := [][]string{{"stragglers", "b", "seed", "epochs", "seconds", "validation_accuracy_percent"}}
	for _, r := range results {
		key := []string{r.Straggler, strconv.Itoa(r.Backup), strconv.FormatUint(r.Seed, 10)}
		row := slices.Concat(key, []string{strconv.FormatBool(r.Stalled == "")})
		for _, m := range all {
			row = append(row, cell(m.of(&r)))
		}
		runs = append(runs, row)
		for _, p := range r.Curve {
			curves = append(curves, slices.Concat(key, []string{cell(p.Epochs), cell(p.Seconds), cell(100 * p.Validation)}))
		}
	}
	return errors.Join(s.writeCSV("runs.csv", runs), s.writeCSV("curves.csv", curves))
}

func cell(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	return strconv.FormatFloat(value, 'f', 3, 64)
}

func (s *study) writeCSV(name string, rows [][]string) error {
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(rows); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.Out, name), text.Bytes(), 0o644)
}
