package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hopfeed/test/harness"
)

// srun stands in for Slurm's: it starts one task on each host, if it is asked for the job's cores.
const srun = `#!/bin/bash
[ "$3" = --cpus-per-task=16 ] || exit 9
shift 3
tasks=()
for namespace in $NAMESPACES; do
  SLURM_PROCID=${#tasks[@]} ip netns exec "$namespace" "$@" &
  tasks+=($!)
done
trap 'kill "${tasks[@]}"; wait; exit 143' TERM
for task in "${tasks[@]}"; do wait "$task" || exit; done
`

func TestSlurm(t *testing.T) {
	needNetwork(t)
	store, _ := fillBucket(t)
	a, b, bin := newHost(t), newHost(t), t.TempDir()
	check(t, os.WriteFile(bin+"/srun", []byte(srun), 0o700))
	check(t, os.WriteFile(bin+"/scontrol", fmt.Appendf(nil, "#!/bin/sh\necho %s\necho %s\n", a.address, b.address), 0o700))
	check(t, os.Symlink(harness.Binary(t, "cmd/hopfeed"), bin+"/hopfeed"))
	job := harness.NewProcess(t, "bash", filepath.Join(harness.Root(t), "configs/slurm/train.sbatch"),
		dataSet, "sh", "-c",
		`"$0" "$HOPFEED_URL" --rank "$RANK" --world-size "$WORLD_SIZE" --fanouts 10,5 --batches 5 --json`, harness.Binary(t, "cmd/sampler-bench"))
	job.Env = []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "NAMESPACES=" + a.namespace + " " + b.namespace, "AWS_ENDPOINT_URL=" + store.Direct,
		"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=nodes", "SLURM_NTASKS=2", "SLURM_CPUS_PER_TASK=16",
	}
	job.Start()
	if status := job.Wait(); status != 0 || strings.Count(job.Output(), `"batches_per_second"`) != 2 {
		t.Errorf("the job ended with status %d", status)
	}
	if left := run(t, "ip", "netns", "pids", a.namespace) + run(t, "ip", "netns", "pids", b.namespace); left != "" {
		t.Errorf("the job left the processes %s", left)
	}
}
