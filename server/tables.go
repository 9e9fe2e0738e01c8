package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/hopfeed/internal/fault"
	"example.com/hopfeed/internal/frame"
	"example.com/hopfeed/internal/memory"
	"example.com/hopfeed/internal/wire"
	"example.com/hopfeed/internal/workers"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

func init() {
	routes = append(routes,
		route{method: "GET", path: "/tables", needs: mayRead, handle: (*call).listTables},
		// The wildcard takes slashes, so that a name that is a path is refused as such.
		route{method: "GET", path: "/tables/{name...}", needs: mayRead, handle: named((*call).describeTable)},
		route{method: "PUT", path: "/tables/{name...}", needs: mayWrite, handle: named((*call).createTable)},
		route{method: "PATCH", path: "/tables/{name...}", needs: mayWrite, handle: named((*call).setRate)},
		route{method: "DELETE", path: "/tables/{name...}", needs: mayWrite, handle: named((*call).dropTable)},
		route{method: "POST", path: "/pull", needs: mayRead, handle: (*call).pull},
		route{method: "POST", path: "/push", needs: mayWrite, handle: (*call).push},
		route{method: "POST", path: "/changes", needs: mayRead, handle: (*call).changes},
		route{method: "POST", path: "/owned", needs: mayRead, handle: (*call).owned},
		route{method: "POST", path: "/peer/table", needs: mayRead, handle: (*call).partTable, fromPeer: true},
	)
}

// named refuses a path such as /tables/a/../b, which would otherwise be tidied into another name.
func named(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		sent := string(c.http.URI().PathOriginal())
		if path, _ := url.PathUnescape(sent); path != "/tables/"+c.wildcard {
			return fault.Invalidf("%.120q is no table name, but a path", strings.TrimPrefix(sent, "/tables/"))
		}
		return handle(c)
	}
}

func (c *Config) tables(self *wire.Member) source.TableOptions {
	return source.TableOptions{
		Mutable: c.Mutable, Parts: self.Parts, ReadOnly: self.ReadOnly,
		Options: table.Options{
			State: c.State, NoSync: c.NoSync, MaxBytes: int64(c.MaxTableBytes), MaxTables: c.MaxTables,
			MaxClients: c.MaxTableClients, MaxChanges: c.MaxTableChanges, LogBytes: int64(c.TableLogBytes),
		},
	}
}

// announceTables completes a server's description of itself, and says where its tables are.
func (s *Server) announceTables(d *dataSet) {
	d.self.Instance = rand.Text()
	for _, name := range s.config.Mutable {
		columns, _ := d.graph.NodeColumns(name) // the source has checked the names
		for _, column := range columns {
			d.self.Mutable = append(d.self.Mutable, column.String())
		}
	}
	if !d.self.ReadOnly && s.config.State == "" {
		s.log.Info().Msg("tables are in memory only; --state DIR keeps them across restarts")
	}
}

// unlessTables calls reload while no table can change, unless a reload would lose rows, which
// belong to the import that they were made for.
func (s *Server) unlessTables(ctx context.Context, reload func(old *dataSet)) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	data, release, open := s.data.Get()
	if !open {
		return errStopping
	}
	defer release()
	infos, _ := data.src.Tables(ctx) // a server that cannot list them holds none
	if s.config.State != "" || slices.ContainsFunc(infos, func(t table.Info) bool { return t.Kind != table.Column || t.Stored > 0 }) {
		return fault.New(fault.Conflict, "a server with tables or --state does not reload; checkpoint them, and restore them on the new import")
	}
	reload(data)
	return nil
}

// beginChange keeps a reload waiting until the request has been answered. It refuses to touch
// tables while another server owns those of one of this one's parts.
func (c *call) beginChange() error {
	c.server.changing.RLock()
	if c.afterReply(c.server.changing.RUnlock); c.replaced {
		return fault.New(fault.Unavailable, "the server has just moved to a new import; try again")
	}
	self := c.self
	self.Address = "this one"
	for _, part := range self.Parts {
		if err := c.cluster.CheckOneWriter(part, self); err != nil {
			return err
		}
	}
	return nil
}

// decodeChange is decode for a request that changes tables.
func (c *call) decodeChange(message any) error {
	if err := c.decode(message); err != nil {
		return err
	}
	return c.beginChange()
}

func (c *call) replyUnless(message any, err error) error {
	if err != nil {
		return err
	}
	return c.reply(message)
}

func (c *call) listTables() error {
	infos, err := c.src.Tables(c.ctx)
	return c.replyUnless(&wire.Tables{Tables: infos}, err)
}

func (c *call) describeTable() error { return c.replyUnless(c.src.Table(c.ctx, c.wildcard)) }

func (c *call) createTable() error {
	var spec table.Spec
	if err := c.decodeChange(&spec); err != nil {
		return err
	}
	return c.replyUnless(c.src.CreateTable(c.ctx, c.wildcard, spec))
}

func (c *call) setRate() error {
	var rate wire.Rate
	if err := c.decodeChange(&rate); err != nil {
		return err
	}
	if err := c.src.SetLearningRate(c.ctx, c.wildcard, rate.LR); err != nil {
		return err
	}
	return c.describeTable()
}

func (c *call) dropTable() error {
	return c.replyUnless(struct{}{}, c.src.DropTable(c.ctx, c.wildcard))
}

// longPoll runs a wait, which holds neither memory nor a worker, and ends when the server drains.
func (c *call) longPoll(wait func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.server.draining, func() { cancel(errStopping) })()
	return wait(ctx)
}

// longestWait leaves a long poll the time to answer.
func (c *call) longestWait() time.Duration { return c.server.config.RequestTimeout * 9 / 10 }

// withRows runs read with room for a result of that many bytes.
func (c *call) withRows(bytes int64, read func(context.Context) error) error {
	if limit := int64(c.server.config.MaxBytes); bytes > limit {
		return fault.Exceeded("bytes", limit)
	}
	return c.work(bytes, func(ctx context.Context) error {
		if err := c.settle(bytes); err != nil {
			return err
		}
		return c.timed(gathering, func() error { return read(ctx) })
	})
}

func (c *call) pull() error {
	var request wire.Pull
	if err := c.decode(&request); err != nil {
		return err
	}
	if limit := c.server.config.MaxSeeds; request.IDs.Len() > limit {
		return fault.Exceeded("seeds", int64(limit))
	}
	if columns, _ := c.graph.NodeColumns(request.Table); len(columns) == 1 {
		return c.pullRows(&request, &table.Spec{DType: columns[0].DType, Shape: columns[0].Shape})
	}
	return c.src.WithSpec(c.ctx, request.Table, func(spec *table.Spec) error { return c.pullRows(&request, spec) })
}

func (c *call) pullRows(request *wire.Pull, spec *table.Spec) error {
	pull := table.Pull{Table: request.Table, MinStep: request.MinStep, Timeout: min(time.Duration(request.Timeout), c.longestWait())}
	if spec.Sync != nil && pull.Timeout == 0 && spec.Sync.Timeout > c.longestWait().Seconds() {
		pull.Timeout = c.longestWait()
	}
	if pull.MinStep != 0 {
		if err := c.longPoll(func(ctx context.Context) error {
			_, err := c.src.Pull(ctx, pull)
			return err
		}); err != nil {
			return err
		}
	}
	buffers, reply := c.peerBuffers(), new(wire.Pulled)
	pull.IDs, pull.Overlay, pull.Into = request.IDs, request.Overlay, buffers.rows
	err := c.withRows(int64(pull.IDs.Len())*int64(spec.RowBytes()), func(ctx context.Context) error {
		read := func(ctx context.Context) (err error) {
			reply.Rows, err = c.src.Pull(ctx, pull)
			return err
		}
		if spec.Sync != nil { // which is one copy, perhaps on another server
			return workers.Away(ctx, read)
		}
		return read(ctx)
	})
	buffers.rows = reply.Tensor
	return c.replyUnless(reply, err)
}

// alias is an identity under which the server passes on a push that has none, so that its own
// retries apply it once. Each is used for one push at a time.
type alias struct {
	client string
	seq    uint64
}

type aliases struct {
	mu   sync.Mutex
	idle []alias
}

func (a *aliases) take() alias {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := len(a.idle) - 1
	if last < 0 {
		return alias{client: "server-" + rand.Text()}
	}
	taken := a.idle[last]
	a.idle = a.idle[:last]
	return alias{taken.client, taken.seq + 1}
}

func (a *aliases) put(used alias) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.idle = append(a.idle, used)
}

func (c *call) push() error {
	buffers := c.peerBuffers()
	var request wire.Push
	request.Data.Data = buffers.rows.Data[:0]
	err := c.decodeChange(&request)
	if buffers.rows.Data = request.Data.Data; err != nil {
		return err
	}
	var push table.Push
	err = c.src.WithSpec(c.ctx, request.Table, func(spec *table.Spec) (err error) {
		if push, err = request.For(spec); err == nil {
			err = spec.Check(&push)
		}
		return err
	})
	if err != nil {
		return err
	}
	if push.Client != "" {
		return c.replyUnless(c.src.Push(c.ctx, push))
	}
	as := c.aliases.take()
	push.Client, push.Seq = as.client, as.seq
	receipt, err := c.src.Push(c.ctx, push)
	if fault.CodeOf(err) != fault.Conflict || push.Op == table.Gradient && request.Step != nil { // else an owner has forgotten it
		c.aliases.put(as)
	}
	return c.replyUnless(receipt, err)
}

func (c *call) changes() error {
	var request wire.Poll
	if err := c.decode(&request); err != nil {
		return err
	}
	var reply wire.Changes
	return c.replyUnless(&reply, c.longPoll(func(ctx context.Context) error {
		changes, cursor, err := c.src.Changes(ctx, request.Table, request.Cursor, min(time.Duration(request.Wait), time.Minute, c.longestWait()))
		reply.Cursor = cursor
		for _, change := range changes {
			if reply.Lost = reply.Lost || change.Lost; !change.Lost {
				reply.Changes = append(reply.Changes, wire.Change{Op: change.Op, IDs: change.IDs, Client: change.Client})
			}
		}
		return err
	}))
}

func (c *call) owned() error {
	var request wire.Owned
	if err := c.decode(&request); err != nil {
		return err
	}
	nodes, err := c.graph.NodeType(request.NodeType)
	if err != nil {
		return err
	}
	const bytesPerID = 32
	var reply wire.OwnedIDs
	return c.replyUnless(&reply, c.work(bytesPerID*int64(nodes.Count/c.graph.Parts()), func(context.Context) (err error) {
		reply.IDs, err = c.src.OwnedIDs(request.NodeType, request.Part)
		return err
	}))
}

// readPartCall reads a call's frame, and its rows only from a caller who may write.
func (c *call) readPartCall(buffers *peerBuffers) (request wire.PartCall, err error) {
	take, err := c.openBody(1)
	if err == nil {
		err = take(max(c.body.size, 0))
	}
	if err != nil {
		return request, err
	}
	request.Call = new(table.Call)
	ids, left, err := frame.ReadHead(&c.body, c.body.size, c.body.size, &request)
	if request.IDs = ids; err != nil {
		return request, err
	}
	if !slices.Contains([]table.Verb{table.VerbList, table.VerbPull, table.VerbChanges, table.VerbScan}, request.Verb) {
		if err := cmp.Or(c.server.access.admit(&c.http.Request.Header, mayWrite), c.beginChange()); err != nil {
			return request, err
		}
	}
	buffers.rows.Data = memory.Resize(buffers.rows.Data, int(left))
	request.Data = buffers.rows.Data
	if _, err := io.ReadFull(&c.body, request.Data); err != nil {
		return request, frame.CutOff(err)
	}
	if err = c.checkPart(request.Part); err == nil && c.self.ReadOnly {
		err = fault.New(fault.Unavailable, "this server is read-only, and owns no tables")
	}
	return request, err
}

func (c *call) partTable() error {
	buffers := c.peerBuffers()
	request, err := c.readPartCall(buffers)
	if err != nil {
		return err
	}
	reply := table.Reply{Data: buffers.rows.Data[:0]}
	answer := func(ctx context.Context) error { return c.src.PartTable(ctx, request.Part, request.Call, &reply) }
	ids := request.IDs
	switch request.Verb {
	case table.VerbChanges:
		err = c.longPoll(answer)
	case table.VerbScan:
		const page = 8 << 20
		err = c.work(page, answer)
	case table.VerbPull:
		request.IDs = nil // the wait for a step comes first
		if err = c.longPoll(answer); err == nil && reply.Accepted && len(ids) > 0 {
			request.IDs, request.Wait = ids, 0
			err = c.withRows(int64(len(ids))*int64(reply.RowBytes), answer)
		}
	default:
		err = answer(c.ctx)
	}
	if errors.Is(err, source.ErrClosed) {
		return errStopping
	} else if err != nil {
		return err
	}
	buffers.rows.Data = reply.Data
	pieces, err := frame.Encode(&reply, reply.IDs, reply.Data)
	if err != nil {
		return err
	}
	return c.stream(octetStream, pieces.Len(), pieces.Write)
}
