package harness

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Options describes a cluster.
type Options struct {
	// Parts is the number of the data set's parts, each of which gets a server. With 0, one
	// server holds them all.
	Parts int
	// Replicas is the number of further, read-only servers for each part.
	Replicas int
	// Args are further arguments of every server.
	Args []string
	// State gives every writable server a --state folder of its own.
	State bool
	// Links puts a Link in front of every server.
	Links bool
	// Package is a main package that calls server.Main, to run in place of hopfeed serve.
	Package string
}

// Cluster is the servers of one data set.
type Cluster struct {
	// Servers has the writable server of each part, then each round of replicas.
	Servers []*Server
}

// Server is one process of a cluster.
type Server struct {
	*Process
	Part    int
	Address string // at which peers and clients reach it
	URL     string
	Link    *Link // if Options.Links is set
}

// Serve starts a cluster on the data set in dir and waits until it is ready.
func Serve(t testing.TB, dir string, options Options) *Cluster {
	t.Helper()
	c := NewCluster(t, dir, options)
	c.Start()
	return c
}

// NewCluster is Serve without the start, so that a test can change each Command first.
func NewCluster(t testing.TB, dir string, options Options) *Cluster {
	t.Helper()
	program, parts := Binary(t, cmp.Or(options.Package, "cmd/hopfeed")), max(options.Parts, 1)
	c := new(Cluster)
	var peers []string
	for i := range parts * (1 + options.Replicas) {
		s := &Server{Part: i % parts, Address: FreeAddress(t)}
		command := []string{program, dir, "--listen", s.Address}
		if options.Package == "" {
			command = slices.Insert(command, 1, "serve")
		}
		if options.Parts > 0 {
			command = append(command, "--part", strconv.Itoa(s.Part))
		}
		if i >= parts {
			command = append(command, "--read-only")
		} else if options.State {
			command = append(command, "--state", t.TempDir())
		}
		if options.Links {
			s.Link = NewLink(t, s.Address)
			s.Address = s.Link.Address
		}
		s.URL, s.Process = "http://"+s.Address, NewProcess(t, slices.Concat(command, options.Args)...)
		c.Servers, peers = append(c.Servers, s), append(peers, s.Address)
	}
	for i := 0; len(peers) > 1 && i < len(peers); i++ {
		c.Servers[i].Command = append(c.Servers[i].Command, "--peers", strings.Join(peers, ","))
	}
	return c
}

// URL returns the first server's.
func (c *Cluster) URL() string { return c.Servers[0].URL }

// Start starts the servers that are not running, and waits until all are ready.
func (c *Cluster) Start() {
	for _, s := range c.Servers {
		s.Start()
	}
	for _, s := range c.Servers {
		s.WaitReady()
	}
}

// WaitReady waits until the server answers /readyz with 200.
func (s *Server) WaitReady() {
	s.t.Helper()
	Eventually(s.t, func() error {
		if !s.Running() {
			s.t.Fatalf("the server at %s has ended", s.Address)
		}
		status, body, err := s.Do(http.MethodGet, "/readyz", "")
		if err == nil && status != http.StatusOK {
			err = fmt.Errorf("%s/readyz answers %d: %s", s.URL, status, body)
		}
		return err
	})
}

// Without kept connections, the harness leaves no goroutine for a leak check to find.
var httpClient = http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Do sends one request, without retries. Any goroutine may call it.
func (s *Server) Do(method, path, body string) (status int, reply []byte, err error) {
	request, err := http.NewRequest(method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// Post sends JSON that must be answered with 200, and returns the reply.
func (s *Server) Post(path, body string) []byte {
	s.t.Helper()
	status, reply, err := s.Do(http.MethodPost, path, body)
	if err != nil || status != http.StatusOK {
		s.t.Fatalf("POST %s%s %s: status %d, error %v: %s", s.URL, path, body, status, err, reply)
	}
	return reply
}
