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

	"github.com/minio/minio-go/v7"

	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/test/harness"
)

// dataSet is the address in the manifests.
const dataSet = "s3://my-bucket/graph"

// fillBucket puts a graph of two parts where all hosts reach it, and also returns the whole graph's folder.
func fillBucket(t *testing.T) (store *harness.S3, whole string) {
	store, whole = harness.StartS3(t, gateway+":9000"), harness.Generate(t, generate.Options{Nodes: 5000, Train: 1})
	check(t, store.Client.MakeBucket(t.Context(), "my-bucket", minio.MakeBucketOptions{}))
	harness.Hopfeed(t, "partition", whole, dataSet, "--parts", "2", "--method", "hash")
	return store, whole
}

func TestKubernetes(t *testing.T) {
	needNetwork(t)
	store, whole := fillBucket(t)
	image := buildImage(t)
	const request = `{"seeds": [8, 3], "fanouts": [10, 5], "rng_seed": 1, "features": ["feat"]}`
	want := string(harness.Serve(t, whole, harness.Options{}).Servers[0].Post("/sample", request))

	for overlay, servers := range map[string]string{"base": "2", "replicated": "4"} {
		t.Run(overlay, func(t *testing.T) {
			k := &kubelet{controlPlane: startControlPlane(t), image: image, pods: map[string]*pod{}}
			token := rand.Text()
			k.must("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
			k.must("create", "secret", "generic", "hopfeed-token", "--from-literal=token="+token)
			k.must("create", "secret", "generic", "hopfeed-s3", "--from-literal=AWS_ENDPOINT_URL="+store.Direct,
				"--from-literal=AWS_ACCESS_KEY_ID="+harness.AccessKey, "--from-literal=AWS_SECRET_ACCESS_KEY="+harness.SecretKey)
			k.must("apply", "--validate=strict", "--warnings-as-errors", "--kustomize", filepath.Join(harness.Root(t), "configs/kubernetes", overlay))
			k.await("poddisruptionbudget/hopfeed", ".status.currentHealthy", servers)
			k.await("job/trainer", ".status.succeeded", "2")

			if parts, _ := filepath.Glob(k.pod("hopfeed-1").root + "/cache/*/part-*"); len(parts) != 1 || filepath.Base(parts[0]) != "part-1" {
				t.Errorf("pod 1 has fetched %q", parts)
			}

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
