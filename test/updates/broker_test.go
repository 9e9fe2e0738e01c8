package updates

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/hopfeed/test/harness"
)

// realBroker starts Kafka on loopback, from a folder of its jars.
func realBroker(t *testing.T, jars string) (address string, broker *harness.Process) {
	dir, address, controller := t.TempDir(), harness.FreeAddress(t), harness.FreeAddress(t)
	settings := filepath.Join(dir, "server.properties")
	// The short session lets a broker that was killed come back without a wait of nine seconds.
	must(t, os.WriteFile(settings, fmt.Appendf(nil, `node.id=1
process.roles=broker,controller
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=%[3]s/log
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=3000
`, address, controller, dir), 0o600))
	java := []string{"java", "-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", filepath.Join(jars, "*")}
	format := exec.CommandContext(t.Context(), java[0], append(java[1:], "kafka.tools.StorageTool", "format", "-c", settings, "-t", "aG9wZmVlZC1raWxsLXRlcw")...)
	if output, err := format.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	broker = harness.NewProcess(t, append(java[:len(java):len(java)], "kafka.Kafka", settings)...)
	broker.Start()
	return address, broker
}
