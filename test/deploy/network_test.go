// Package deploy runs what is in configs/kubernetes and configs/slurm, on hosts that are network
// namespaces. It needs root and Kubernetes' programs, so it runs only by "make test-deploy".
package deploy

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"example.com/hopfeed/test/harness"
)

var enabled = flag.Bool("deploy", false, "run the tests; the process needs a network namespace of its own")

// gateway is the test's own address on the bridge that joins the hosts.
const gateway = "10.77.0.1"

var (
	bridge sync.Once
	hosts  int
)

func try(input string, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*harness.Patience)
	defer cancel()
	var stderr bytes.Buffer
	c := exec.CommandContext(ctx, command[0], command[1:]...)
	c.Stdin, c.Stderr = strings.NewReader(input), &stderr
	output, err := c.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, &stderr)
	}
	return string(output), err
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	output, err := try("", command...)
	check(t, err)
	return output
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ip(t *testing.T, format string, args ...any) {
	t.Helper()
	run(t, strings.Fields("ip "+fmt.Sprintf(format, args...))...)
}

func needNetwork(t *testing.T) {
	if !*enabled {
		t.Skip("needs root and Kubernetes' programs: make test-deploy")
	}
	bridge.Do(func() {
		addresses, err := net.InterfaceAddrs()
		if err != nil || len(addresses) > 0 {
			t.Fatalf("run under unshare --net; this namespace is in use (%v, %v)", addresses, err)
		}
		ip(t, "link set lo up")
		ip(t, "link add name hub address 02:00:00:00:00:01 type bridge")
		ip(t, "address add %s/24 dev hub", gateway)
		ip(t, "link set hub up")
	})
}

// host is a network namespace on the bridge. No address is used twice.
type host struct{ namespace, address, port string }

func newHost(t *testing.T) host {
	hosts++
	h := host{fmt.Sprintf("hopfeed-%d-%d", os.Getpid(), hosts), fmt.Sprintf("10.77.0.%d", 1+hosts), fmt.Sprint("port", hosts)}
	ip(t, "netns add %s", h.namespace)
	t.Cleanup(func() { ip(t, "netns delete %s", h.namespace) })
	ip(t, "link add name %s master hub up type veth peer name eth0 netns %s", h.port, h.namespace)
	ip(t, "-n %s address add %s/24 dev eth0", h.namespace, h.address)
	ip(t, "-n %s link set eth0 up", h.namespace)
	ip(t, "-n %s link set lo up", h.namespace)
	return h
}
