package server

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"example.com/hopfeed/blocks"
)

// family describes a metric, which the library cannot. Only those listed here are exposed.
type family struct{ name, kind, help string }

var families = []family{
	{"hopfeed_http_requests_total", "counter", "Requests answered, by route and status."},
	{"hopfeed_http_request_duration_seconds", "histogram", "Time from a request's headers to the last byte of its reply."},
	{"hopfeed_http_response_bytes_total", "counter", "Bytes of successful replies."},
	{"hopfeed_http_open_connections", "gauge", "Connections that are open."},
	{"hopfeed_stage_seconds_total", "counter", "Time that requests spent in each stage."},
	{"hopfeed_batches_total", "counter", "Batches sampled."},
	{"hopfeed_sampled_nodes_total", "counter", "Nodes in those batches."},
	{"hopfeed_sampled_edges_total", "counter", "Edges in those batches."},
	{"hopfeed_queued_requests", "gauge", "Requests that wait for memory or a worker."},
	{"hopfeed_memory_budget_bytes", "gauge", "Size of each share of the memory budget."},
	{"hopfeed_memory_reserved_bytes", "gauge", "What requests hold of each share."},
	{"hopfeed_ready", "gauge", "Whether /readyz says yes."},
	{"hopfeed_peer_up", "gauge", "Whether each peer answers."},
	{"hopfeed_remote_rounds_total", "counter", "Times that a request waited for peers."},
	{"hopfeed_remote_bytes_total", "counter", "Bytes of arrays received from peers."},
	{"hopfeed_remote_rows_total", "counter", "Column rows received from peers."},
	{"hopfeed_cache_hits_total", "counter", "Remote rows that the cache supplied."},
	{"hopfeed_disk_rows_total", "counter", "Rows asked of columns that exceed --feature-memory."},
	{"hopfeed_disk_misses_total", "counter", "Those of them that were not in memory."},
	{"hopfeed_disk_read_ahead_total", "counter", "Misses that an epoch had announced, so that they shared their reads."},
	{"hopfeed_disk_read_bytes_total", "counter", "Bytes read from disk for the misses."},
	{"hopfeed_disk_wait_seconds_total", "counter", "Time that requests waited for them."},
	{"hopfeed_data_set_info", "gauge", "The import that is being served."},
	{"hopfeed_live_version", "gauge", "The latest version of a live graph."},
	{"hopfeed_live_oldest_version", "gauge", "The oldest that can still be read."},
	{"hopfeed_live_lag_messages", "gauge", "Messages of the topic that are yet to be applied."},
	{"hopfeed_live_log_bytes", "gauge", "Updates that a restart would read again."},
	{"hopfeed_live_log_writable", "gauge", "Whether the log or the topic takes updates."},
	{"hopfeed_live_skipped_total", "counter", "Bad messages that other programs have put in the topic."},
	{"hopfeed_live_memory_bytes", "gauge", "Memory of the updates that are not yet compacted."},
	{"hopfeed_live_memory_limit_bytes", "gauge", "The value of --live-memory."},
	{"hopfeed_live_compactions_total", "counter", "Compactions that have finished."},
	{"hopfeed_live_compaction_failures_total", "counter", "Compactions that have failed."},
	{"hopfeed_live_slowed_seconds_total", "counter", "Time that updates waited for compaction."},
	{"go_goroutines", "gauge", "Goroutines that exist."},
	{"go_memstats_heap_inuse_bytes", "gauge", "Heap in use, garbage included."},
	{"process_cpu_seconds_total", "counter", "User and system time."},
	{"process_resident_memory_bytes", "gauge", "Resident memory, mapped files included."},
	{"process_resident_memory_anon_bytes", "gauge", "Resident memory without the mapped files."},
	{"process_start_time_seconds", "gauge", "When the process started."},
	{"process_open_fds", "gauge", "Open file descriptors."},
	{"process_max_fds", "gauge", "The limit on them."},
}

var durationBuckets = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}

// serverMetrics holds what accumulates. Its labels come from the route table, never from a request.
type serverMetrics struct {
	*metrics.Set
	batches, nodes, edges *metrics.Counter
	slowed                *metrics.FloatCounter // read off by a live server alone
	stages                [len(stages)]*metrics.FloatCounter
}

func newMetrics() *serverMetrics {
	m := &serverMetrics{Set: metrics.NewSet(), slowed: new(metrics.FloatCounter)}
	m.batches = m.NewCounter("hopfeed_batches_total")
	m.nodes, m.edges = m.NewCounter("hopfeed_sampled_nodes_total"), m.NewCounter("hopfeed_sampled_edges_total")
	for stage, name := range stages {
		m.stages[stage] = m.NewFloatCounter(fmt.Sprintf("hopfeed_stage_seconds_total{stage=%q}", name))
	}
	return m
}

func (m *serverMetrics) record(c *call, took time.Duration) {
	// The library cannot parse braces in a label.
	label := `{route="` + wildcardsAsColons.Replace(c.route.path) + `"`
	m.GetOrCreateCounter(fmt.Sprintf(`hopfeed_http_requests_total%s,code="%d"}`, label, c.status)).Inc()
	m.GetOrCreateCounter("hopfeed_http_response_bytes_total" + label + "}").AddInt64(c.sent)
	m.GetOrCreatePrometheusHistogramExt("hopfeed_http_request_duration_seconds"+label+"}", durationBuckets).Update(took.Seconds())
	for stage, spent := range c.spent {
		m.stages[stage].Add(spent.Seconds())
	}
}

var wildcardsAsColons = strings.NewReplacer("{", ":", "}", "", "...", "")

func (m *serverMetrics) recordBatch(batch *blocks.Batch) {
	m.batches.Inc()
	m.nodes.Add(batch.NumNodes())
	m.edges.Add(batch.NumEdges())
}

// writeReadings writes the metrics that are read off at the time of asking.
func (c *call) writeReadings(out io.Writer) {
	s, stats := c.server, c.src.Stats()
	write := func(value int64, name string, labels ...any) { fmt.Fprintln(out, fmt.Sprintf(name, labels...), value) }
	oneIf := map[bool]int64{true: 1}
	write(int64(s.http.GetCurrentConcurrency()), "hopfeed_http_open_connections")
	write(s.budget.Waiting.Load(), "hopfeed_queued_requests")
	for _, quota := range s.budget.Quotas() {
		write(quota.Size, "hopfeed_memory_budget_bytes{share=%q}", quota.Name)
		write(quota.Reserved(), "hopfeed_memory_reserved_bytes{share=%q}", quota.Name)
	}
	write(oneIf[c.notReady() == nil], "hopfeed_ready")
	for _, peer := range c.cluster.Members() {
		write(oneIf[peer.Healthy], "hopfeed_peer_up{peer=%q}", peer.Address)
	}
	write(stats.Rounds, "hopfeed_remote_rounds_total")
	write(stats.RemoteBytes, "hopfeed_remote_bytes_total")
	write(stats.RemoteRows, "hopfeed_remote_rows_total")
	write(stats.CacheHits, "hopfeed_cache_hits_total")
	usage := c.owner.Disk().Usage.Total()
	write(usage.Rows, "hopfeed_disk_rows_total")
	write(usage.Misses, "hopfeed_disk_misses_total")
	write(usage.Ahead, "hopfeed_disk_read_ahead_total")
	write(usage.Bytes, "hopfeed_disk_read_bytes_total")
	fmt.Fprintln(out, "hopfeed_disk_wait_seconds_total", usage.Waited.Seconds())
	write(1, "hopfeed_data_set_info{fingerprint=%q,assignment=%q}", c.graph.Fingerprint(), c.graph.Assignment())
	if c.live == nil {
		return
	}
	stands := c.live.Describe()
	write(stands.Version, "hopfeed_live_version")
	write(stands.Oldest, "hopfeed_live_oldest_version")
	write(stands.Lag, "hopfeed_live_lag_messages")
	write(stands.LogBytes, "hopfeed_live_log_bytes")
	write(oneIf[c.live.Status().Unwritable == nil], "hopfeed_live_log_writable")
	write(stands.Skipped, "hopfeed_live_skipped_total")
	write(stands.MemoryBytes, "hopfeed_live_memory_bytes")
	write(int64(s.config.LiveMemory), "hopfeed_live_memory_limit_bytes")
	write(stands.Compactions, "hopfeed_live_compactions_total")
	write(c.live.Failures.Load(), "hopfeed_live_compaction_failures_total")
	fmt.Fprintln(out, "hopfeed_live_slowed_seconds_total", s.metrics.slowed.Get())
}

func (c *call) exposeMetrics() error {
	var samples, page bytes.Buffer
	c.server.metrics.WritePrometheus(&samples)
	c.writeReadings(&samples)
	metrics.WriteProcessMetrics(&samples)
	metrics.WriteFDMetrics(&samples)
	byName := map[string][]byte{}
	for line := range bytes.Lines(samples.Bytes()) {
		name := string(line[:max(0, bytes.IndexAny(line, "{ "))])
		for _, suffix := range [...]string{"_bucket", "_sum", "_count"} {
			name = strings.TrimSuffix(name, suffix)
		}
		byName[name] = append(byName[name], line...)
	}
	for _, f := range families {
		if lines := byName[f.name]; len(lines) > 0 {
			fmt.Fprintf(&page, "# HELP %s %s\n# TYPE %s %s\n%s", f.name, f.help, f.name, f.kind, lines)
		}
	}
	return c.replyBytes("text/plain; version=0.0.4; charset=utf-8", page.Bytes())
}
