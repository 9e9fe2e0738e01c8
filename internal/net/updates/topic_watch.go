package updates

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"path/filepath"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/internal/tables/journal"
)

const (
	// maxMessageBytes stays below the 100 MiB that a broker takes in one request by default.
	maxMessageBytes = 96 << 20
	brokerTimeout   = 5 * time.Second
	idFile          = "topic-id"
)

// watch connects, and then looks every second at how long the topic is and whether it is the same one.
func (t *topic) watch(ctx context.Context, admin *kgo.Client) {
	defer admin.Close()
	var last error
	for ctx.Err() == nil {
		err := t.look(ctx, admin)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errCreated) {
			cluster.Pause(ctx, time.Second/50)
			continue
		}
		pause := time.Second
		if err != nil {
			err, pause = fault.New(fault.Unavailable, "topic %q at %v cannot be reached: %w", t.name, t.graph.options.Brokers, err), time.Second/10
		}
		if t.change(func() { t.Unwritable = err }); err != nil && last == nil {
			t.graph.options.Log.Warn().Err(err).Msg("no updates until a broker answers")
		} else if err == nil && last != nil {
			t.graph.options.Log.Info().Msg("a broker answers")
		}
		if last = err; t.status().Behind != nil {
			pause = time.Second / 10
		}
		cluster.Pause(ctx, pause)
	}
}

func (t *topic) look(life context.Context, admin *kgo.Client) error {
	ctx, cancel := context.WithTimeout(life, brokerTimeout)
	defer cancel()
	if err := t.identify(ctx, admin); err != nil {
		return err
	}
	ends, err := kadm.NewClient(admin).ListCommittedOffsets(ctx, t.name)
	end, found := ends.Lookup(t.name, 0)
	if err = cmp.Or(err, end.Err); err != nil || !found {
		return cmp.Or(err, error(kerr.LeaderNotAvailable))
	}
	if t.client == nil {
		if err := t.connect(ctx, life, kadm.NewClient(admin)); err != nil {
			return err
		}
	}
	t.mu.Lock()
	if t.end = max(t.end, end.Offset); t.startEnd < 0 {
		t.startEnd, t.Unwritable = end.Offset, nil
	}
	next, unclaimed := t.next, !t.claimed && t.next >= t.startEnd
	t.mu.Unlock()
	if unclaimed && !t.claimSent { // if another server's claim comes first, this one does no harm
		err = t.client.ProduceSync(ctx, t.record([]byte{})).FirstErr()
		t.claimSent = err == nil
	}
	t.passOver(next)
	return err
}

// passed says that the messages before an offset hold no update after a version.
type passed struct{ Version, Offset int64 }

// passOver notes that a restart needs none of the messages before an offset, if the last compaction
// has all their updates. Else a quiet topic's retention would drop a few bad messages, and look like a loss.
func (t *topic) passOver(offset int64) {
	if stats := t.graph.Stats(); stats.Version == stats.Compacted && offset > max(stats.Position, t.passed.Offset) {
		now := passed{stats.Version, offset}
		record, _ := binary.Append(nil, binary.LittleEndian, now)
		if journal.Write(t.passedPath(), func(emit journal.Emit) error { return emit(record) }, nil) == nil { // else the next look tries again
			t.passed = now
		}
	}
}

func (t *topic) passedPath() string { return filepath.Join(t.graph.folder.Dir, "passed") }

// resumeAt returns the first offset that the last compaction does not cover.
func (t *topic) resumeAt() int64 {
	stats := t.graph.Stats()
	var stored passed
	_ = journal.Read(t.passedPath(), func(record []byte) error { // without it, a few more messages are read
		_, err := binary.Decode(record, binary.LittleEndian, &stored)
		return err
	})
	if stored.Version != stats.Compacted {
		return stats.Position
	}
	return max(stats.Position, stored.Offset)
}

// identify creates the topic if this state has never seen it, and gives up on one that is not fit.
func (t *topic) identify(ctx context.Context, admin *kgo.Client) error {
	request := kmsg.NewPtrMetadataRequest() // kadm would answer from its cache
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	reply, err := request.RequestWith(ctx, admin)
	if err != nil || len(reply.Topics) != 1 {
		return cmp.Or(err, error(kerr.UnknownServerError))
	}
	found := reply.Topics[0]
	err = kerr.ErrorForCode(found.ErrorCode)
	if errors.Is(err, kerr.UnknownTopicOrPartition) && !t.graph.folder.Has(idFile) {
		const brokersChoice = -1
		_, refusal := kadm.NewClient(admin).CreateTopic(ctx, 1, brokersChoice, map[string]*string{
			"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1"),
			"message.timestamp.type": new("LogAppendTime"), "max.message.bytes": new(strconv.Itoa(maxMessageBytes)),
		}, t.name)
		if refusal == nil || errors.Is(refusal, kerr.TopicAlreadyExists) {
			return errCreated
		}
		return refusal
	} else if err != nil {
		return err
	}
	if len(found.Partitions) != 1 {
		t.giveUp("has %d partitions, but updates have an order only in one", len(found.Partitions))
		return context.Cause(ctx)
	}
	id := hex.EncodeToString(found.TopicID[:])
	if t.id == "" {
		if t.id, err = t.graph.folder.Settle(idFile, id); err != nil {
			return err
		}
	}
	if t.id != id {
		t.giveUp("has been deleted and created again, so it lacks the messages that this server has read; serve a snapshot, or the import with a new --state")
	}
	return context.Cause(ctx)
}

var errCreated = errors.New("the topic has only just been created")

// connect starts to read the topic.
func (t *topic) connect(ctx, life context.Context, admin *kadm.Client) error {
	maxBytes := 1 << 20 // Kafka's default, for a client that may not see the settings
	settings, err := admin.DescribeTopicConfigs(ctx, t.name)
	if _, forbidden := errors.AsType[*kadm.AuthError](err); err != nil && !forbidden {
		return err
	}
	own, _ := settings.On(t.name, nil)
	for _, setting := range own.Configs {
		switch value := setting.MaybeValue(); {
		case setting.Key == "max.message.bytes":
			stated, _ := strconv.Atoi(value)
			maxBytes = min(max(stated, 2*batchOverhead), maxMessageBytes)
		case setting.Key == "cleanup.policy" && value != "delete":
			t.giveUp("has cleanup.policy %s, which drops messages that servers need; set it to delete", value)
			return context.Cause(ctx)
		}
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(t.graph.options.Brokers...), kgo.ClientID("hopfeed"), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(time.Second/4), kgo.RetryBackoffFn(func(int) time.Duration { return time.Second / 4 }),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.name: {0: kgo.NoResetOffset().At(t.next)}}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxPartitionBytes(8<<20), kgo.BrokerMaxReadBytes(128<<20),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(int32(maxBytes)), kgo.MaxBufferedBytes(2*maxMessageBytes),
	)
	if err != nil {
		return err
	}
	t.change(func() { t.client, t.maxBytes = client, maxBytes })
	t.running.Go(func() {
		defer client.Close()
		t.consume(life, client)
	})
	return nil
}
