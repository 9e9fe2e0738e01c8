package deploy

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/test/harness"
)

func TestKubernetes(t *testing.T) {
	needNetwork(t)
	whole, volume := harness.Generate(t, generate.Options{Nodes: 5000, Train: 1}), t.TempDir()
	harness.Hopfeed(t, "partition", whole, filepath.Join(volume, "graph"), "--parts", "2", "--method", "hash")
	const request = `{"seeds": [8, 3], "fanouts": [10, 5], "rng_seed": 1, "features": ["feat"]}`
	want := string(harness.Serve(t, whole, harness.Options{}).Servers[0].Post("/sample", request))

	for overlay, servers := range map[string]string{"base": "2", "replicated": "4"} {
		t.Run(overlay, func(t *testing.T) {
			k := &kubelet{controlPlane: startControlPlane(t), claims: map[string]string{"hopfeed-data": volume}, pods: map[string]*pod{}}
			k.buildImage()
			token := rand.Text()
			k.must("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
			k.must("create", "secret", "generic", "hopfeed-token", "--from-literal=token="+token)
			k.must("apply", "--validate=strict", "--warnings-as-errors", "--kustomize", filepath.Join(harness.Root(t), "configs/kubernetes", overlay))
			k.await("poddisruptionbudget/hopfeed", ".status.currentHealthy", servers)
			k.await("job/trainer", ".status.succeeded", "2")

			sample := func(token string) (int, string) {
				r, err := http.NewRequest(http.MethodPost, "http://"+k.pod("hopfeed-0").address+":7070/sample", strings.NewReader(request))
				check(t, err)
				r.Header.Set("Authorization", "Bearer "+token)
				response, err := prober.Do(r)
				check(t, err)
				defer response.Body.Close()
				body, err := io.ReadAll(response.Body)
				check(t, err)
				return response.StatusCode, string(body)
			}
			if status, _ := sample("wrong"); status != http.StatusUnauthorized {
				t.Errorf("a wrong token gets status %d", status)
			}

			before := k.pod("hopfeed-1").address
			check(t, k.evict("hopfeed-1"))
			if err := k.evict("hopfeed-0"); err == nil || !strings.Contains(err.Error(), "disruption budget") {
				t.Errorf("a second eviction gives %v", err)
			}
			harness.Eventually(t, func() error {
				if k.sync(); k.pod("hopfeed-1") == nil || k.pod("hopfeed-1").address == before {
					return errors.New("the pod has not moved")
				}
				return nil
			})
			k.await("poddisruptionbudget/hopfeed", ".status.currentHealthy", servers)
			if status, got := sample(token); got != want {
				t.Errorf("after the move: status %d, %.200s", status, got)
			}
		})
	}
}

func (c *controlPlane) evict(pod string) error {
	eviction := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod)
	_, err := c.kubectl(eviction, "create", "--raw=/api/v1/namespaces/default/pods/"+pod+"/eviction", "--filename=-")
	return err
}
