package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/hopfeed/test/harness"
)

// kubelet stands in for the nodes and their DNS. It runs each pod's command as the image's user,
// on a host of its own, in a root folder that has only the image's files and the pod's volumes.
type kubelet struct {
	*controlPlane
	image string          // a folder
	pods  map[string]*pod // by uid
}

type pod struct {
	Metadata struct {
		Name, UID           string
		Labels, Annotations map[string]string
	}
	Spec struct {
		Containers []container
	}

	host
	root    string
	process *harness.Process
	status  string // as last reported
}

type container struct {
	Command, Args []string
	EnvFrom       []struct{ ConfigMapRef, SecretRef struct{ Name string } }
	Env           []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef     struct{ FieldPath string }
			SecretKeyRef struct{ Name, Key string }
		}
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                                []struct{ MountPath string }
	StartupProbe, LivenessProbe, ReadinessProbe *probe
}

type probe struct{ HTTPGet struct{ Path, Port string } }

const imageUser = "65532:65532"

// buildImage runs the Dockerfile's commands on the files that .dockerignore lets in, and returns the
// image's root folder.
func buildImage(t *testing.T) string {
	root, source, image := harness.Root(t), t.TempDir(), t.TempDir()
	lines := func(file, pattern string) (found []string) {
		text, err := os.ReadFile(filepath.Join(root, file))
		check(t, err)
		for _, match := range regexp.MustCompile("(?m)^"+pattern+"$").FindAllStringSubmatch(string(text), -1) {
			found = append(found, match[1])
		}
		return found
	}
	if lines("Dockerfile", "(COPY --from=build /out/ /)") == nil || !slices.Equal(lines("Dockerfile", "USER (.*)"), []string{imageUser}) {
		t.Fatal("the Dockerfile has changed its shape")
	}
	run(t, slices.Concat([]string{"env", "--chdir", root, "cp", "-r", "--target-directory", source}, lines(".dockerignore", "!(.*)"))...)
	for _, command := range lines("Dockerfile", "RUN (.*/out/.*)") { // the modules are here already
		run(t, slices.Concat([]string{"env", "--chdir", source}, lines("Dockerfile", "ENV (GO.*)"),
			[]string{"sh", "-c", strings.ReplaceAll(command, "/out/", image+"/")})...)
	}
	check(t, os.Chmod(image, 0o755))
	run(t, "test", "-s", image+"/etc/ssl/certs/ca-certificates.crt")
	run(t, slices.Concat([]string{"env"}, lines("Dockerfile", "ENV (HOPFEED.*)"), []string{
		"chroot", "--userspec", imageUser, image, "/usr/local/bin/hopfeed", "generate", dataSet + "-from-the-image", "--nodes=100",
	})...)
	return image
}

// sync starts new pods, ends deleted ones, reports on all, and publishes their names.
func (k *kubelet) sync() {
	var list struct{ Items []*pod }
	k.get(&list, "pods")
	for uid, p := range k.pods {
		if !slices.ContainsFunc(list.Items, func(listed *pod) bool { return listed.Metadata.UID == uid }) {
			if status := p.process.Terminate(); status != 0 {
				k.t.Errorf("pod %s ended with status %d after SIGTERM", p.Metadata.Name, status)
			}
			ip(k.t, "link delete %s", p.port)
			delete(k.pods, uid)
		}
	}
	for _, p := range list.Items {
		if k.pods[p.Metadata.UID] == nil {
			k.pods[p.Metadata.UID] = p
			k.start(p)
		}
	}
	names := k.names()
	for _, p := range k.pods {
		check(k.t, os.WriteFile(p.root+"/etc/hosts.new", names, 0o644))
		check(k.t, os.Rename(p.root+"/etc/hosts.new", p.root+"/etc/hosts"))
		k.report(p)
	}
}

func (k *kubelet) start(p *pod) {
	c := p.Spec.Containers[0]
	p.host, p.root = newHost(k.t), k.t.TempDir()
	check(k.t, os.CopyFS(p.root, os.DirFS(k.image)))
	check(k.t, os.Chmod(p.root, 0o755))
	for _, mount := range c.VolumeMounts {
		run(k.t, "install", "--directory", "--owner=65532", p.root+mount.MountPath)
	}
	command := []string{"ip", "netns", "exec", p.namespace, "chroot", "--userspec", imageUser, p.root}
	var settings, references []string
	for name, value := range k.environment(p) {
		settings, references = append(settings, name+"="+value), append(references, "$("+name+")", value)
	}
	for _, word := range slices.Concat(c.Command, c.Args) {
		command = append(command, strings.NewReplacer(references...).Replace(word))
	}
	p.process = harness.NewProcess(k.t, command...)
	p.process.Prepare = func(c *exec.Cmd) {
		c.Env = append(settings, "PATH="+os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true")
	}
	p.process.Start()
}

func (k *kubelet) environment(p *pod) map[string]string {
	var settings struct{ Data map[string]string }
	settings.Data = map[string]string{}
	for _, from := range p.Spec.Containers[0].EnvFrom {
		var secret struct{ Data map[string][]byte }
		if from.SecretRef.Name == "" {
			k.get(&settings, "configmap", from.ConfigMapRef.Name)
		} else {
			k.get(&secret, "secret", from.SecretRef.Name)
		}
		for name, value := range secret.Data {
			settings.Data[name] = string(value)
		}
	}
	fields := map[string]string{}
	for name, value := range p.Metadata.Labels {
		fields["metadata.labels['"+name+"']"] = value
	}
	for name, value := range p.Metadata.Annotations {
		fields["metadata.annotations['"+name+"']"] = value
	}
	for _, variable := range p.Spec.Containers[0].Env {
		var secret struct{ Data map[string][]byte }
		from := variable.ValueFrom
		if from.SecretKeyRef.Name != "" {
			k.get(&secret, "secret", from.SecretKeyRef.Name)
		}
		settings.Data[variable.Name] = variable.Value + fields[from.FieldRef.FieldPath] + string(secret.Data[from.SecretKeyRef.Key])
	}
	return settings.Data
}

// names returns a hosts file with the records that a cluster's DNS makes of the endpoints.
func (k *kubelet) names() (file []byte) {
	var list struct {
		Items []struct {
			Metadata  struct{ Labels map[string]string }
			Endpoints []struct {
				Addresses  []string
				Hostname   string
				Conditions struct{ Ready bool }
			}
		}
	}
	k.get(&list, "endpointslices")
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if endpoint.Conditions.Ready && endpoint.Hostname != "" {
				file = fmt.Appendf(file, "%s %s.%s\n", endpoint.Addresses[0], endpoint.Hostname, slice.Metadata.Labels["kubernetes.io/service-name"])
			}
		}
	}
	return file
}

func (k *kubelet) report(p *pod) {
	c := p.Spec.Containers[0]
	phase, ready := "Running", "False"
	switch {
	case p.process.Running():
		if p.passes(c.StartupProbe) && p.passes(c.LivenessProbe) && p.passes(c.ReadinessProbe) {
			ready = "True"
		}
	case c.ReadinessProbe != nil:
		k.t.Fatalf("the server in pod %s has ended", p.Metadata.Name)
	case p.process.Wait() == 0:
		phase = "Succeeded"
	default:
		p.process.Start() // a job's restartPolicy
	}
	patch, err := json.Marshal(map[string]any{"status": map[string]any{
		"phase": phase, "podIP": p.address, "podIPs": []any{map[string]string{"ip": p.address}},
		"conditions": []any{map[string]string{"type": "Ready", "status": ready}},
	}})
	if check(k.t, err); p.status != string(patch) {
		p.status = string(patch)
		k.must("patch", "pod", p.Metadata.Name, "--subresource=status", "--type=merge", "--patch", p.status)
	}
}

var prober = http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (p *pod) passes(probe *probe) bool {
	for _, port := range p.Spec.Containers[0].Ports {
		if probe != nil && port.Name == probe.HTTPGet.Port {
			response, err := prober.Get(fmt.Sprintf("http://%s:%d%s", p.address, port.ContainerPort, probe.HTTPGet.Path))
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}
	}
	return probe == nil
}

// await keeps the pods running until a field of an object has the wanted value.
func (k *kubelet) await(object, field, want string) {
	k.t.Helper()
	harness.Eventually(k.t, func() error {
		k.sync()
		if got, err := k.kubectl("", "get", object, "--output=jsonpath={"+field+"}"); got != want {
			return fmt.Errorf("%s has %s = %q, want %q (%v)", object, field, got, want, err) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

func (k *kubelet) pod(name string) *pod {
	for _, p := range k.pods {
		if p.Metadata.Name == name {
			return p
		}
	}
	return nil
}
