package inbound

import (
	"container/list"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"time"
)

const (
	// watchDelay spares quick requests the cost of being watched.
	watchDelay = 10 * time.Millisecond
	// maxReadAhead is how much of a caller's next request is kept. One that sends more is still there.
	maxReadAhead = 4 << 10
	// replyStart is what every reply begins with.
	replyStart = "HTTP/1."
)

// Conn is an accepted connection, below any TLS.
type Conn struct {
	net.Conn
	listener *Listener
	accepted time.Time

	// The listener's mutex guards these.
	place    *list.Element // among the strangers; nil once admitted or closed
	admitted bool

	readAhead []byte // what came during a watch
	sentAhead int    // bytes of replyStart that a watch has written
}

// Of returns the Conn under a connection that a [Listener] has accepted, and whether it has TLS.
func Of(conn net.Conn) (c *Conn, secure bool) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn, secure = secured.NetConn(), true
	}
	return conn.(*Conn), secure
}

func (c *Conn) Read(p []byte) (int, error) {
	if len(c.readAhead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.readAhead)
	c.readAhead = c.readAhead[n:]
	return n, nil
}

func (c *Conn) Write(p []byte) (int, error) {
	skipped := min(c.sentAhead, len(p))
	c.sentAhead -= skipped
	n, err := c.Conn.Write(p[skipped:])
	return skipped + n, err
}

// OnHangUp calls gone if the caller closes its connection before stop is called. Until stop has
// returned, nothing else may read or write; afterwards, both deadlines must be set anew. Earlier
// replies must have been flushed.
func OnHangUp(conn net.Conn, gone func()) (stop func()) {
	c, secure := Of(conn)
	_ = c.SetDeadline(time.Time{}) // a connection that has failed says so on its next use
	stopped, done := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(watchDelay, func() {
		defer close(done)
		err := c.readUntilError()
		if errors.Is(err, io.EOF) && !secure {
			err = c.writeUntilError(stopped)
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			gone()
		}
	})
	return func() {
		if !timer.Stop() {
			close(stopped)
			_ = c.SetDeadline(time.Unix(1, 0))
			<-done
		}
	}
}

func (c *Conn) readUntilError() error {
	buffer := make([]byte, 512)
	for len(c.readAhead) < maxReadAhead {
		n, err := c.Conn.Read(buffer)
		if c.readAhead = append(c.readAhead, buffer[:n]...); err != nil {
			return err
		}
	}
	return nil
}

// writeUntilError tells a caller that has gone from one that has only finished sending, as nc does.
// Both look like the end of the input, but only the first answers a byte with a reset. So the start
// of the reply goes out early, byte by byte.
func (c *Conn) writeUntilError(stopped <-chan struct{}) error {
	for pause := 2 * time.Millisecond; c.sentAhead < len(replyStart); pause *= 2 {
		n, err := c.Conn.Write([]byte{replyStart[c.sentAhead]})
		if c.sentAhead += n; err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-stopped:
			return nil
		}
	}
	return nil
}
