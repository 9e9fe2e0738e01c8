package server

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/net/wire"
)

// whenLive refuses a route on a server that holds no live graph.
func whenLive(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		switch {
		case c.live != nil:
			return handle(c)
		case c.cluster.Live():
			return fault.New(fault.Conflict, "a gateway holds no files; ask the servers behind it")
		default:
			return fault.New(fault.Conflict, "this server's graph never changes; start it with --live and --state")
		}
	}
}

// update goes on if its caller hangs up, as a push does.
func (c *call) update() error {
	if c.live == nil && !c.cluster.Live() {
		return whenLive(nil)(c)
	}
	request := &wire.Update{Graph: c.graph}
	if err := c.readMessage(request); err != nil {
		return err
	}
	if c.live == nil {
		receipt, err := c.src.Update(c.ctx, &request.Update)
		return c.replyUnless(wire.UpdatedOf(receipt), err)
	}
	waiting, cancel := context.WithTimeout(c.ctx, c.server.config.QueueWait)
	defer cancel()
	for {
		if err := c.awaitRoom(waiting); err != nil {
			return err
		}
		receipt, err := c.live.Update(c.ctx, request)
		if fault.CodeOf(err) != fault.Overloaded || waiting.Err() != nil { // else another writer has taken the room
			return c.replyUnless(wire.UpdatedOf(receipt), err)
		}
	}
}

// awaitRoom slows a writer while compaction is behind.
func (c *call) awaitRoom(ctx context.Context) error {
	if c.live.Stats().Memory < int64(c.server.config.LiveMemory) {
		return nil
	}
	started := time.Now()
	err := c.live.Room(ctx)
	c.ticket.Queued += time.Since(started)
	c.server.metrics.slowed.Add(time.Since(started).Seconds())
	c.http.Response.Header.Set(slowedHeader, "compaction is behind the updates; raise --live-memory, or send them more slowly")
	return err
}

// slowedHeader tells a writer why it had to wait.
const slowedHeader = "Hopfeed-Slowed"

func (c *call) compact() error {
	err := c.live.Compact(c.ctx)
	if err == nil {
		err = c.live.tidy(c.ctx)
	}
	return c.replyUnless(c.live.Describe(), err)
}

func (l *liveGraph) exportDir() string { return filepath.Join(l.state, "snapshot") }

// snapshot writes a version to the disk, one at a time, and sends it as a tar archive.
func (c *call) snapshot() error {
	if err := c.pinByQuery(); err != nil {
		return err
	}
	select {
	case c.live.exporting <- struct{}{}:
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
	c.afterReply(func() {
		_ = os.RemoveAll(c.live.exportDir()) // the next start tries again
		<-c.live.exporting
	})
	dir := filepath.Join(c.live.exportDir(), "data")
	folder, err := build.Create(c.ctx, dir, build.Options{Replace: true, Memory: int64(c.server.config.LiveMemory)})
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := c.live.Export(c.ctx, folder, c.graph.Version()); err != nil {
		return err
	}
	return c.stream("application/x-tar", -1, func(out io.Writer) error { return archive(out, os.DirFS(dir)) })
}

// archive puts the manifest last, so that an archive which is cut off is no data set.
func archive(out io.Writer, dataSet fs.FS) error {
	w := tar.NewWriter(out)
	add := func(path string) error {
		file, err := dataSet.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err == nil {
			err = w.WriteHeader(&tar.Header{Name: path, Size: info.Size(), Mode: 0o644, ModTime: info.ModTime()})
		}
		if err == nil {
			_, err = io.Copy(w, file)
		}
		return err
	}
	err := fs.WalkDir(dataSet, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path == format.ManifestName {
			return err
		}
		return add(path)
	})
	if err != nil {
		return err
	}
	return errors.Join(add(format.ManifestName), w.Close())
}
