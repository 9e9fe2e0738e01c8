package updates

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/live"
	"example.com/hopfeed/internal/net/cluster"
)

// The headers of the messages that servers produce. Those of other programs need neither.
const (
	// importHeader is the fingerprint of the server's data set. The first in a topic claims it, and a
	// server that finds none sends one in an empty message.
	importHeader = "hopfeed-import"
	// ticketHeader lets a server know its own message when that comes back.
	ticketHeader = "hopfeed-ticket"
)

// topic is the log of a cluster: the only partition of a Kafka topic. A position is an offset. Every
// update is applied as it comes back from the broker, also by the server that sent it.
type topic struct {
	graph    *Graph
	name     string
	refusals zerolog.Logger
	stop     context.CancelFunc
	running  sync.WaitGroup

	id        string // the brokers' for the topic; these three are for watch alone
	claimSent bool
	passed    passed

	mu sync.Mutex
	Status
	client      *kgo.Client // nil until a broker has answered
	maxBytes    int         // of a batch of messages
	next, end   int64       // offsets; end is as last heard
	startEnd    int64       // the end when the server first connected; negative until then
	claimed     bool        // the topic is known to be this import's
	stalled     error       // why the next message cannot be applied now
	sealedBytes int64
	waiting     map[string]chan<- outcome // by ticket
}

type outcome struct {
	receipt graph.Receipt
	err     error
}

const claimFile = "claimed"

func followTopic(g *Graph) (log, error) {
	t := &topic{graph: g, name: g.options.Topic, startEnd: -1, waiting: map[string]chan<- outcome{}}
	t.refusals = g.options.Log.Sample(&zerolog.BurstSampler{Burst: 20, Period: time.Second})
	t.Unwritable = fault.New(fault.Unavailable, "no broker of %v has answered yet", g.options.Brokers)
	t.next, t.claimed = t.resumeAt(), g.folder.Has(claimFile)
	admin, err := kgo.NewClient(kgo.SeedBrokers(g.options.Brokers...), kgo.ClientID("hopfeed"), kgo.DisableClientMetrics())
	if err != nil {
		return nil, fault.Invalidf("--kafka: %w", err)
	}
	var ctx context.Context
	ctx, t.stop = context.WithCancel(context.Background())
	t.running.Go(func() { t.watch(ctx, admin) })
	return t, nil
}

// change alters the fields that the mutex guards.
func (t *topic) change(alter func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	alter()
}

// giveUp stops following the topic, for a reason that only an operator can mend.
func (t *topic) giveUp(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Broken != nil {
		return
	}
	t.Broken = fault.New(fault.Unavailable, "topic %q %s", t.name, fmt.Sprintf(format, args...))
	t.graph.options.Log.Error().Err(t.Broken).Msg("no longer following the topic, and not ready")
	for ticket, waiter := range t.waiting {
		waiter <- outcome{err: t.Broken}
		delete(t.waiting, ticket)
	}
	t.stop()
}

// consume applies the topic's messages until ctx ends.
func (t *topic) consume(ctx context.Context, client *kgo.Client) {
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) {
			_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
			switch {
			case ctx.Err() != nil:
			case truncated || errors.Is(err, kerr.OffsetOutOfRange):
				t.lacks(t.next)
			default:
				t.refusals.Warn().Err(err).Msg("the topic cannot be read")
				cluster.Pause(ctx, time.Second/10)
			}
		})
		fetches.EachPartition(func(p kgo.FetchTopicPartition) { t.change(func() { t.end = max(t.end, p.LastStableOffset) }) })
		for record := range fetches.RecordsAll() {
			if record.Offset < t.next {
				t.lacks(t.next)
			}
			for ctx.Err() == nil && !t.take(ctx, record) {
				cluster.Pause(ctx, time.Second)
			}
		}
	}
}

func (t *topic) lacks(offset int64) {
	t.giveUp("has dropped messages that this server needs, from offset %d on; "+
		"start it on a copy of the --state of a server that has compacted since, or serve a snapshot with a new topic", offset)
}

func headerOf(record *kgo.Record, key string) string {
	for _, header := range record.Headers {
		if header.Key == key {
			return string(header.Value)
		}
	}
	return ""
}

// take applies or skips a message, and reports false if it can do neither now.
func (t *topic) take(ctx context.Context, record *kgo.Record) bool {
	sender, own := headerOf(record, importHeader), t.graph.schema.Fingerprint()
	var result outcome
	switch {
	case sender != "" && sender != own && !t.claimed:
		t.giveUp("belongs to data set %.80s, not to %s; each import needs a topic of its own", sender, own)
		return false
	case sender != "" && sender != own:
		result.err = fault.Invalidf("it is from a server of data set %.80s", sender)
	case sender != "" && !t.claimed:
		if _, result.err = t.graph.folder.Settle(claimFile, own); result.err == nil {
			t.change(func() { t.claimed = true })
		}
	}
	if isUpdate := !record.Attrs.IsControl() && (sender == "" || len(record.Value) > 0); isUpdate && result.err == nil {
		result.err = fault.Guard(func() (err error) {
			result.receipt, err = t.apply(ctx, record, sender != "")
			return err
		})
	}
	if crash, ok := errors.AsType[*fault.Error](result.err); ok && crash.Stack != nil { // it may be half applied
		t.giveUp("is not followed until a restart, since offset %d has failed: %v", record.Offset, crash)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// Only these errors are the same on every server. After any other, skipping would set this one apart.
	if code := fault.CodeOf(result.err); result.err != nil && code != fault.Invalid && code != fault.Limit && code != fault.Conflict {
		if t.stalled = fault.New(fault.Unavailable, "offset %d of topic %q cannot be applied now: %w", record.Offset, t.name, result.err); ctx.Err() == nil {
			t.refusals.Error().Err(t.stalled).Msg("trying again")
		}
		return false
	}
	t.next, t.stalled, t.Bytes = record.Offset+1, nil, t.Bytes+int64(len(record.Value))
	ticket := headerOf(record, ticketHeader)
	if waiter := t.waiting[ticket]; waiter != nil {
		waiter <- result
		delete(t.waiting, ticket)
	}
	if result.err != nil && sender != own { // a server tells its own caller
		t.Skipped++
		t.refusals.Warn().Int64("offset", record.Offset).Str("error", fmt.Sprintf("%.1000s", result.err)).Msg("skipped a bad message of the topic")
	}
	return true
}

func (t *topic) apply(ctx context.Context, record *kgo.Record, fromServer bool) (graph.Receipt, error) {
	update, err := t.graph.decode(record.Value)
	if err == nil {
		err = t.graph.Room(ctx)
	}
	if err != nil {
		return graph.Receipt{}, err
	}
	// Another program may give a message the time of its event, by which versions must not expire.
	const byBroker = 1
	stamp := live.Stamp{Time: time.Now(), Position: record.Offset + 1}
	if (fromServer || record.Attrs.TimestampType() == byBroker) && record.Timestamp.Before(stamp.Time) {
		stamp.Time = record.Timestamp
	}
	receipt, err := t.graph.Apply(update, stamp, nil)
	if err == nil {
		t.graph.publish(receipt.Version)
	}
	return receipt, err
}

func (t *topic) record(message []byte) *kgo.Record {
	return &kgo.Record{Topic: t.name, Value: message, Headers: []kgo.RecordHeader{{Key: importHeader, Value: []byte(t.graph.schema.Fingerprint())}}}
}

// batchOverhead is more than a batch adds to its only message.
const batchOverhead = 512

func (t *topic) submit(ctx context.Context, _ *graph.Update, message []byte) (graph.Receipt, error) {
	ticket, applied, lost := rand.Text(), make(chan outcome, 1), make(chan error, 1)
	defer t.change(func() { delete(t.waiting, ticket) })
	t.mu.Lock()
	client, maxBytes, err := t.client, t.maxBytes-batchOverhead, cmp.Or(t.Broken, t.stalled, t.Unwritable)
	t.waiting[ticket] = applied
	t.mu.Unlock()
	if err != nil {
		return graph.Receipt{}, err
	}
	if len(message) > maxBytes {
		return graph.Receipt{}, fault.Bound{Name: "message_bytes", Value: int64(maxBytes)}.Passed(
			"the update takes %d bytes, and topic %q has room for %d; send smaller ones, or raise its max.message.bytes", len(message), t.name, maxBytes)
	}
	record := t.record(message)
	record.Headers = append(record.Headers, kgo.RecordHeader{Key: ticketHeader, Value: []byte(ticket)})
	client.Produce(ctx, record, func(_ *kgo.Record, err error) {
		if err != nil {
			lost <- err
		}
	})
	select {
	case result := <-applied:
		return result.receipt, result.err
	case err = <-lost:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return graph.Receipt{}, fault.New(fault.Unavailable, "topic %q has not confirmed the update, which may yet be applied; send it again with client and seq: %w", t.name, err)
}

func (t *topic) seal() error {
	t.change(func() { t.sealedBytes = t.Bytes })
	return nil
}

// trim leaves the messages to the topic's retention, since other servers may need them.
func (t *topic) trim(int64) error {
	t.change(func() { t.Bytes, t.sealedBytes = t.Bytes-t.sealedBytes, 0 })
	return nil
}

func (t *topic) status() Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	status := t.Status
	status.Lag, status.Behind = max(0, t.end-t.next), cmp.Or(t.Broken, t.stalled)
	status.Unwritable = cmp.Or(status.Behind, status.Unwritable)
	switch {
	case status.Behind != nil:
	case t.startEnd < 0:
		status.Behind = status.Unwritable
	case t.next < t.startEnd || !t.claimed:
		status.Behind = fault.New(fault.Unavailable, "the server is catching up with topic %q, and has %d messages to go", t.name, max(1, status.Lag))
	}
	return status
}

func (t *topic) close() error {
	t.stop()
	t.running.Wait()
	return nil
}
