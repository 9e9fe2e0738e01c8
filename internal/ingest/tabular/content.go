package tabular

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"example.com/hopfeed/internal/base/spool"
	"example.com/hopfeed/internal/dataset/npy"
)

type fileFormat string

const (
	textFormat    fileFormat = "text"
	npyFormat     fileFormat = "NumPy array"
	npzFormat     fileFormat = "NumPy archive"
	parquetFormat fileFormat = "Parquet"
	zipFormat     fileFormat = "zip archive"
)

// content is an open file, with its compression taken off. Formats are told by their first
// bytes, never by the name.
type content struct {
	file
	format      fileFormat
	compression string
	packedSize  int64
	stream      *bufio.Reader
	seekable    *os.File // nil unless the bytes on disk are the content
	members     []file   // of a NumPy archive
	closers     []func()
}

func (c *content) close() {
	for _, release := range c.closers {
		release()
	}
	c.closers, c.stream = nil, nil
}

// open leaves the content for Reader.Close to close, if nobody does so earlier.
func (r *Reader) open(f file) (*content, error) {
	raw, err := f.open()
	if err != nil {
		return nil, err
	}
	c := &content{file: f, format: textFormat, packedSize: f.size, closers: []func(){func() { _ = raw.Close() }}}
	r.opened = append(r.opened, c)
	var source io.Reader = raw
	if f.size < 0 {
		source = r.interruptible(c, raw)
	} else {
		c.seekable, _ = raw.(*os.File)
	}
	c.stream = bufio.NewReader(&countedReader{source, r})
	for range 3 { // a file may have been compressed twice
		if more, err := c.identify(); err != nil {
			return nil, err
		} else if !more {
			break
		}
	}
	return c, nil
}

// interruptible lets a cancelled import leave a pipe that nobody writes to.
func (r *Reader) interruptible(c *content, source io.Reader) io.Reader {
	out, feed := io.Pipe()
	go func() {
		_, err := io.Copy(feed, source)
		_ = feed.CloseWithError(err)
	}()
	stop := context.AfterFunc(r.Context, func() { _ = feed.CloseWithError(context.Cause(r.Context)) })
	c.closers = append(c.closers, func() { stop(); _ = out.Close() })
	return out
}

type countedReader struct {
	io.Reader
	owner *Reader
}

func (c *countedReader) Read(p []byte) (int, error) {
	if err := context.Cause(c.owner.Context); err != nil {
		return 0, err
	}
	n, err := c.Reader.Read(p)
	c.owner.task.Add(int64(n))
	return n, err
}

// identify sets the format, or takes off one layer of compression and reports so.
func (c *content) identify() (unpacked bool, err error) {
	head, err := c.stream.Peek(265)
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return false, in(c.name, explainRead(err))
	}
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	var inner io.Reader
	switch err = nil; {
	case starts("\x1f\x8b"):
		c.compression = "gzip"
		inner, err = gzip.NewReader(c.stream)
	case starts("\x28\xb5\x2f\xfd"), starts("\x50\x2a\x4d\x18"):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(c.stream, zstd.WithDecoderConcurrency(1)); err == nil {
			c.compression, inner, c.closers = "zstd", decoder, append(c.closers, decoder.Close)
		}
	case starts("BZh") && len(head) > 10 && string(head[4:10]) == "1AY&SY":
		c.compression, inner = "bzip2", bzip2.NewReader(c.stream)
	case starts("PK\x03\x04"), starts("PK\x05\x06"):
		c.format = zipFormat
	case starts(npy.Magic):
		c.format = npyFormat
	case starts("PAR1") && bytes.ContainsFunc(head, func(r rune) bool { return r < '\t' || r == 0x15 }):
		c.format = parquetFormat
	case len(head) > 2 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5:
		return false, refusePickle(c.name)
	case starts("\xfd7zXZ"), starts("7z\xbc\xaf"), len(head) == 265 && string(head[257:262]) == "ustar":
		return false, fmt.Errorf("%s is a tar, xz or 7z archive; unpack it first, or pipe its data file to -", c.name)
	case starts("\x89HDF"), starts("MATLAB "), starts("ARROW1"), starts("\xff\xff\xff\xff"), starts("Obj\x01"), starts("ORC\n"), starts("ORC\x11"):
		return false, fmt.Errorf("%s is a file of HDF5, MATLAB, Arrow, Avro or ORC; save its table as Parquet, or its arrays as NumPy's", c.name)
	case starts("\xd0\xcf\x11\xe0"):
		return false, fmt.Errorf("%s is a spreadsheet's own format; save the sheet as CSV", c.name)
	}
	if err != nil || inner == nil {
		return false, in(c.name, explainRead(err))
	}
	c.stream, c.seekable, c.size = bufio.NewReader(inner), nil, -1
	return true, nil
}

func explainRead(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the compressed data breaks off: the file is truncated")
	}
	return err
}

func refusePickle(name string) error {
	load := fmt.Sprintf("import numpy, pickle; numpy.save('out.npy', numpy.asarray(pickle.load(open(%+q, 'rb'))))", name)
	if lower := strings.ToLower(name); strings.HasSuffix(lower, ".pt") || strings.HasSuffix(lower, ".pth") {
		load = fmt.Sprintf("import numpy, torch; numpy.save('out.npy', torch.load(%+q, map_location='cpu').detach().numpy())", name)
	}
	return fmt.Errorf("%s is a Python pickle, which only Python can read safely; if you trust it, convert it with this Python:\n  %s", name, load)
}

// randomAccess returns the content for reading at any offset, by way of a spool if need be.
func (r *Reader) randomAccess(c *content) (io.ReaderAt, int64, error) {
	if c.seekable != nil {
		return c.seekable, c.size, nil
	}
	copied := &lazyCopy{from: c.stream, to: r.Scratch.New(), size: c.size}
	c.closers = append(c.closers, copied.to.Close)
	if c.size < 0 {
		if err := copied.extend(math.MaxInt64); err != nil {
			return nil, 0, in(c.name, err)
		}
		copied.size = copied.to.Size()
	}
	return copied, copied.size, nil
}

// lazyCopy unpacks a stream only as far as it is read.
type lazyCopy struct {
	mu   sync.Mutex
	from io.Reader // nil once it has ended
	to   *spool.Spool
	size int64
	err  error
}

func (l *lazyCopy) ReadAt(p []byte, offset int64) (int, error) {
	if err := l.extend(offset + int64(len(p))); err != nil {
		return 0, err
	}
	return l.to.ReadAt(p, offset)
}

func (l *lazyCopy) extend(end int64) error {
	const step = 1 << 20
	l.mu.Lock()
	defer l.mu.Unlock()
	// Whoever reads the last byte goes on to the end, where an archive checks its checksum.
	for l.from != nil && l.err == nil && (l.to.Size() < end || l.to.Size() == l.size) {
		n, err := io.Copy(l.to, io.LimitReader(l.from, step))
		if l.err = explainRead(err); n < step {
			l.from = nil
		}
	}
	return l.err
}
