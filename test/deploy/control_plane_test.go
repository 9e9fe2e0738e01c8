package deploy

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"example.com/hopfeed/test/harness"
)

// controlPlane is etcd, the API server and the controllers. There is no scheduler and no node.
type controlPlane struct {
	t      *testing.T
	config string
}

func startControlPlane(t *testing.T) *controlPlane {
	dir, token := t.TempDir(), rand.Text()
	c := &controlPlane{t: t, config: filepath.Join(dir, "kubeconfig")}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	encoded := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	check(t, os.WriteFile(dir+"/key", encoded, 0o600))
	check(t, os.WriteFile(dir+"/tokens", []byte(token+",admin,admin,system:masters\n"), 0o600))

	harness.NewProcess(t, "etcd", "--data-dir", dir+"/etcd", "--unsafe-no-fsync",
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379").Start()
	harness.NewProcess(t, "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir", dir, "--watch-cache=false",
		"--advertise-address", gateway, "--service-cluster-ip-range=10.78.0.0/24", "--token-auth-file", dir+"/tokens",
		"--service-account-issuer=test", "--service-account-key-file", dir+"/key", "--service-account-signing-key-file", dir+"/key").Start()
	c.must("config", "set-cluster", "test", "--server=https://"+gateway+":6443", "--certificate-authority", dir+"/apiserver.crt")
	c.must("config", "set-credentials", "admin", "--token", token)
	c.must("config", "set-context", "test", "--cluster=test", "--user=admin")
	c.must("config", "use-context", "test")
	c.eventually("get", "--raw=/readyz")
	harness.NewProcess(t, "kube-controller-manager", "--kubeconfig", c.config, "--leader-elect=false", "--secure-port=0",
		"--controllers=statefulset,job,disruption,endpointslice,serviceaccount").Start()
	c.eventually("get", "serviceaccount", "default")
	return c
}

func (c *controlPlane) kubectl(input string, args ...string) (string, error) {
	return try(input, append([]string{"kubectl", "--kubeconfig", c.config, "--cache-dir", c.config + ".cache"}, args...)...)
}

func (c *controlPlane) must(args ...string) string {
	c.t.Helper()
	output, err := c.kubectl("", args...)
	check(c.t, err)
	return output
}

func (c *controlPlane) eventually(args ...string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error { _, err := c.kubectl("", args...); return err })
}

func (c *controlPlane) get(into any, args ...string) {
	c.t.Helper()
	check(c.t, json.Unmarshal([]byte(c.must(append([]string{"get", "--output=json"}, args...)...)), into))
}
