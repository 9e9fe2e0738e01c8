package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/minio/minio-go/v7"
)

// A reader starts with one small piece, so that a look at a header is cheap, and works up to
// several large ones at once, since one connection to S3 is slower than a disk.
const (
	firstPiece  = 256 << 10
	widestPiece = 8 << 20
	piecesAhead = 8
)

// errCut is a reply that ended early.
var errCut = errors.New("the transfer broke off")

// readRange fills p from an offset, with one reply.
func (p place) readRange(ctx context.Context, etag string, into []byte, offset int64) (int, error) {
	var options minio.GetObjectOptions
	_ = options.SetMatchETag(etag) // none, if it is empty
	if err := options.SetRange(offset, offset+int64(len(into))-1); err != nil {
		return 0, err
	}
	body, info, header, err := p.GetObject(ctx, p.bucket, p.key, options)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	switch {
	case etag != "" && info.ETag != etag:
		return 0, ErrChanged
	case offset > 0 && header.Get("Content-Range") == "":
		return 0, errors.New("the server ignores ranges")
	}
	n, err := io.ReadFull(body, into)
	if err != nil {
		return n, fmt.Errorf("%w at byte %d: %v", errCut, offset+int64(n), err) //nolint:errorlint // it must not pass for the end of a file
	}
	return n, nil
}

// ReadAt fills into, which must not reach past the end. A transfer that breaks off goes on where it was.
func (o Object) ReadAt(ctx context.Context, into []byte, offset int64) error {
	return at(ctx, o.Address, func(p place) error {
		for failures := 0; len(into) > 0; {
			n, err := p.readRange(ctx, o.ETag, into, offset)
			if into, offset, failures = into[n:], offset+int64(n), failures+1; n >= firstPiece {
				failures = 0
			}
			if !errors.Is(err, errCut) || failures == p.attempts {
				return err
			}
		}
		return nil
	})
}

// Open returns the object's bytes from an offset on. It holds up to 72 MiB until it is closed.
func (o Object) Open(ctx context.Context, offset int64) io.ReadCloser {
	ctx, cancel := context.WithCancel(ctx)
	return &reader{object: o, ctx: ctx, cancel: cancel, next: offset}
}

type reader struct {
	object  Object
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	next    int64 // the first byte that has not been asked for
	taken   int   // pieces so far
	ahead   []*piece
	current []byte // all of the piece that is being read
	unread  []byte
	err     error
}

type piece struct {
	data []byte
	done chan error
}

func (r *reader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.err = r.advance()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *reader) advance() error {
	for ; len(r.ahead) < min(r.taken+1, piecesAhead) && r.next < r.object.Size; r.current = nil {
		size := min(firstPiece<<min(2*r.taken, 8), widestPiece, r.object.Size-r.next)
		if int64(cap(r.current)) < size {
			r.current = make([]byte, size)
		}
		p, offset := &piece{r.current[:size], make(chan error, 1)}, r.next
		r.ahead, r.next = append(r.ahead, p), offset+size
		r.running.Go(func() { p.done <- r.object.ReadAt(r.ctx, p.data, offset) })
	}
	if r.current = nil; len(r.ahead) == 0 {
		r.ahead, r.unread = nil, nil
		return io.EOF
	}
	p := r.ahead[0]
	r.ahead, r.taken, r.current, r.unread = r.ahead[1:], r.taken+1, p.data, p.data
	return <-p.done
}

func (r *reader) Close() error {
	r.cancel()
	r.running.Wait()
	r.ahead, r.current, r.unread, r.err = nil, nil, nil, os.ErrClosed
	return nil
}

// ReadSmall returns an object of up to 256 MiB, and its version.
func ReadSmall(ctx context.Context, address string) ([]byte, Object, error) {
	const most = 256 << 20
	o, err := Stat(ctx, address)
	if err != nil {
		return nil, o, err
	} else if o.Size > most {
		return nil, o, fmt.Errorf("%s has more than %d bytes", address, most)
	}
	data := make([]byte, o.Size)
	return data, o, o.ReadAt(ctx, data, 0)
}

// Download copies an object to a new file.
func Download(ctx context.Context, address, to string) error {
	o, err := Stat(ctx, address)
	if err != nil {
		return err
	}
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	from := o.Open(ctx, 0)
	defer from.Close()
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}

// ReadThroughFile calls read with a path on this machine: the given one, or a temporary copy of an object.
func ReadThroughFile(ctx context.Context, address string, read func(path string) error) error {
	if !IsAddress(address) {
		return read(address)
	}
	return withTemporary(address, func(path string) error {
		if err := Download(ctx, address, path); err != nil {
			return err
		}
		if err := read(path); err != nil {
			return fmt.Errorf("%s: %w", address, err)
		}
		return nil
	})
}

func withTemporary(address string, use func(path string) error) error {
	dir, err := os.MkdirTemp("", "hopfeed-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(filepath.Join(dir, "copy"+path.Ext(address)))
}
