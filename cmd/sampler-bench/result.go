package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/HdrHistogram/hdrhistogram-go"
	"github.com/dustin/go-humanize"

	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/loader"
)

// result is one run. Rates are summed over the trainers, and the rest are means.
type result struct {
	BatchSize     int   `json:"batch_size"`
	Workers       int   `json:"workers"`
	Prefetch      int   `json:"prefetch"`
	PrefetchBytes int64 `json:"prefetch_bytes"`
	Trainers      int   `json:"trainers"`
	Batches       int64 `json:"batches"`

	BatchesPerSecond   float64 `json:"batches_per_second"`
	EdgesPerSecond     float64 `json:"edges_per_second"`
	MegabytesPerSecond float64 `json:"megabytes_per_second"`
	NodesPerBatch      float64 `json:"nodes_per_batch"`
	EdgesPerBatch      float64 `json:"edges_per_batch"`
	BytesPerBatch      float64 `json:"bytes_per_batch"`

	Latency    percentiles `json:"latency_ms"`     // from a batch's start until it is ready
	Wait       percentiles `json:"wait_ms"`        // of the consumer, for one batch
	FirstBatch float64     `json:"first_batch_ms"` // the longest wait of a trainer for its first batch
	WaitShare  float64     `json:"wait_share"`
	Stages     struct {
		Sampling float64 `json:"sampling"`
		Features float64 `json:"features"`
		Network  float64 `json:"network"`
		Disk     float64 `json:"disk"`
	} `json:"stage_ms"`
	PeakMemoryBytes int64 `json:"peak_memory_bytes"` // mapped files aside

	RoundsPerBatch      float64 `json:"rounds_per_batch"`
	RemoteBytesPerBatch float64 `json:"remote_bytes_per_batch"`
	RemoteRowsPerBatch  float64 `json:"remote_rows_per_batch"`
	CacheHitRate        float64 `json:"cache_hit_rate"`

	// These are of the columns that exceed their memory.
	DiskRowsPerBatch  float64 `json:"disk_rows_per_batch"` // that were not in it
	DiskBytesPerBatch float64 `json:"disk_bytes_per_batch"`
	MemoryHitRate     float64 `json:"memory_hit_rate"`

	Updates *updateResult `json:"updates,omitempty"`

	Limit  loader.Stage `json:"limit"`
	Advice string       `json:"advice"`
}

type percentiles struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

func percentilesOf(h *hdrhistogram.Histogram) percentiles {
	at := func(percent float64) float64 { return float64(h.ValueAtQuantile(percent)) / 1e3 }
	return percentiles{at(50), at(90), at(99), at(100)}
}

func (p percentiles) String() string {
	return number(p.P50) + " / " + number(p.P90) + " / " + number(p.P99)
}

// flagNames turns the options that the loader's advice names into this command's flags.
var flagNames = strings.NewReplacer("PrefetchBytes", "--prefetch-bytes", "Prefetch", "--prefetch", "Workers", "--workers",
	"CacheBytes", "--cache", "FeatureMemory", "--feature-memory", "Half", "--half", "Unordered", "--unordered")

func summarise(s setting, trainers []*trainer, peakMemory int64) result {
	r := result{BatchSize: s.batchSize, Trainers: s.trainers, PeakMemoryBytes: peakMemory}
	for _, t := range trainers {
		r.Batches += t.batches
	}
	latency, wait, neediest := newHistogram(), newHistogram(), trainers[0]
	var hits, memoryHits float64
	for _, t := range trainers {
		perSecond := func(total int64) float64 { return float64(total) / max(t.elapsed.Seconds(), 1e-9) }
		perBatch := func(total int64) float64 { return float64(total) / float64(r.Batches) }
		r.BatchesPerSecond += perSecond(t.batches)
		r.EdgesPerSecond += perSecond(t.edges)
		r.MegabytesPerSecond += perSecond(t.bytes) / 1e6
		r.WaitShare += perSecond(int64(t.waited)) / 1e9 / float64(len(trainers))
		r.NodesPerBatch += perBatch(t.nodes)
		r.EdgesPerBatch += perBatch(t.edges)
		r.BytesPerBatch += perBatch(t.bytes)
		r.Stages.Sampling += perBatch(int64(t.stages.Sampling)) / 1e6
		r.Stages.Features += perBatch(int64(t.stages.Features)) / 1e6
		r.Stages.Network += perBatch(int64(t.stages.Network)) / 1e6
		r.Stages.Disk += perBatch(int64(t.stages.Disk)) / 1e6
		r.DiskRowsPerBatch += perBatch(t.stages.DiskMisses)
		r.DiskBytesPerBatch += perBatch(t.stages.DiskBytes)
		memoryHits += perBatch(t.stages.DiskRows - t.stages.DiskMisses)
		r.FirstBatch = max(r.FirstBatch, t.untilFirst.Seconds()*1e3)
		r.RoundsPerBatch += perBatch(t.remote.Rounds)
		r.RemoteBytesPerBatch += perBatch(t.remote.RemoteBytes)
		r.RemoteRowsPerBatch += perBatch(t.remote.RemoteRows)
		hits += perBatch(t.remote.CacheHits)
		latency.Merge(t.latency)
		wait.Merge(t.wait)
		if t.stages.WaitShare() > neediest.stages.WaitShare() {
			neediest = t
		}
	}
	if hits > 0 {
		r.CacheHitRate = hits / (hits + r.RemoteRowsPerBatch)
	}
	if memoryHits > 0 {
		r.MemoryHitRate = memoryHits / (memoryHits + r.DiskRowsPerBatch)
	}
	r.Latency, r.Wait = percentilesOf(latency), percentilesOf(wait)
	r.Workers, r.Prefetch, r.PrefetchBytes = neediest.stages.Workers, neediest.stages.Prefetch, neediest.stages.PrefetchBytes
	r.Limit, r.Advice = neediest.stages.Limit()
	r.Advice = flagNames.Replace(r.Advice)
	return r
}

// number shows three digits, or all those before the point.
func number(x float64) string {
	if x >= 100 || x <= 0 {
		return humanize.Comma(int64(math.Round(x)))
	}
	return strconv.FormatFloat(x, 'f', min(3, 2-int(math.Floor(math.Log10(x)))), 64)
}

type cell struct{ label, value string }

func (r result) cells(remote, onDisk bool) []cell {
	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	cells := []cell{
		{"batch size", strconv.Itoa(r.BatchSize)},
		{"trainers × workers", fmt.Sprintf("%d × %d", r.Trainers, r.Workers)},
		{"prefetch", strconv.Itoa(r.Prefetch)},
		{},
		{"batches/s", number(r.BatchesPerSecond)},
		{"edges/s", number(r.EdgesPerSecond)},
		{"MB/s", number(r.MegabytesPerSecond)},
		{"consumer waited", percent(r.WaitShare)},
		{"first batch, ms", number(r.FirstBatch)},
		{"peak memory, mapped files aside", bytesize.Size(r.PeakMemoryBytes).String()},
		{},
		{"nodes per batch", number(r.NodesPerBatch)},
		{"edges per batch", number(r.EdgesPerBatch)},
		{"size of a batch", bytesize.Size(r.BytesPerBatch).String()},
		{"sampling, ms per batch", number(r.Stages.Sampling)},
		{"features, ms per batch", number(r.Stages.Features)},
		{"latency, ms (p50 / p90 / p99)", r.Latency.String()},
		{"wait, ms (p50 / p90 / p99)", r.Wait.String()},
		{},
	}
	if remote {
		cells = append(cells,
			cell{"network, ms per batch", number(r.Stages.Network)},
			cell{"rounds per batch", number(r.RoundsPerBatch)},
			cell{"remote bytes per batch", bytesize.Size(r.RemoteBytesPerBatch).String()},
			cell{"remote rows per batch", number(r.RemoteRowsPerBatch)},
			cell{"cache hit rate", percent(r.CacheHitRate)},
			cell{})
	}
	if onDisk {
		cells = append(cells,
			cell{"disk, ms per batch", number(r.Stages.Disk)},
			cell{"read from disk per batch", bytesize.Size(r.DiskBytesPerBatch).String()},
			cell{"rows from disk per batch", number(r.DiskRowsPerBatch)},
			cell{"memory hit rate", percent(r.MemoryHitRate)},
			cell{})
	}
	if u := r.Updates; u != nil {
		cells = append(cells, cell{"edges added/s", number(u.EdgesPerSecond)}, cell{"update, ms (p50 / p90 / p99)", u.Latency.String()}, cell{})
	}
	return append(cells, cell{"limited by", string(r.Limit)})
}

// printTable gives each run a column, and ends with the advice for the fastest.
func printTable(out io.Writer, results []result) error {
	remote := slices.ContainsFunc(results, func(r result) bool { return r.RoundsPerBatch > 0 || r.CacheHitRate > 0 })
	onDisk := slices.ContainsFunc(results, func(r result) bool { return r.DiskRowsPerBatch > 0 })
	lines, fastest := make([]string, len(results[0].cells(remote, onDisk))), 0
	for run, r := range results {
		for i, c := range r.cells(remote, onDisk) {
			if run == 0 {
				lines[i] = c.label
			}
			lines[i] += "\t" + c.value
		}
		if r.EdgesPerSecond > results[fastest].EdgesPerSecond {
			fastest = run
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s\n\n", strings.Join(lines, "\n"))
	if len(results) > 1 {
		fmt.Fprintf(table, "Run %d delivers the most edges per second. ", fastest+1)
	}
	fmt.Fprintln(table, results[fastest].Advice)
	return table.Flush()
}
