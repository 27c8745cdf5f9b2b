package release

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/test/lab/charts"
)

func TestDigestFollowsContent(t *testing.T) {
	folder := must(LoadLocal(lumi(t, charts.Options{}, nil)))(t)
	archive := must(folder.Archive())(t)
	file := filepath.Join(t.TempDir(), "lumi.tgz")
	succeed(t, os.WriteFile(file, archive, 0o600))
	equal(t, "from bytes", must(LoadArchive(archive))(t).Digest, folder.Digest)
	equal(t, "from a file", must(LoadLocal(file))(t).Digest, folder.Digest)

	other := lumi(t, charts.Options{}, nil)
	equal(t, "another copy", must(must(LoadLocal(other))(t).Archive())(t), archive)
	succeed(t, os.WriteFile(filepath.Join(other, "charts", "agent", "values.yaml"), []byte("image: other"), 0o600))
	if must(LoadLocal(other))(t).Digest == folder.Digest {
		t.Error("an edit of the subchart keeps the digest")
	}
}

func TestIsLocal(t *testing.T) {
	t.Chdir(t.TempDir())
	succeed(t, os.MkdirAll("charts/lumi", 0o700))
	for source, want := range map[string]bool{
		"./missing": true, "/missing": true, "missing": true, "dist/lumi-1.4.0.tgz": true, "charts/lumi": true,
		"imply/lumi": false, "oci://example.com/lumi": false, "https://example.com/lumi-1.4.0.tgz": false,
	} {
		equal(t, source, IsLocal(source), want)
	}
}

func TestLoadChartFetchesTheGivenVersion(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the lab's helm")
	}
	home, served := t.TempDir(), t.TempDir()
	server := httptest.NewServer(http.FileServer(http.Dir(served)))
	defer server.Close()
	runHelm(t, home, "package", lumi(t, charts.Options{}, nil), lumi(t, charts.Options{Version: "1.5.0"}, nil), "--destination", served)
	runHelm(t, home, "repo", "index", served)
	config, cache := filepath.Join(home, "repositories.yaml"), filepath.Join(home, "cache")
	runHelm(t, home, "repo", "add", "imply", server.URL, "--repository-config", config, "--repository-cache", cache)
	t.Setenv("HELM_REPOSITORY_CONFIG", config)
	t.Setenv("HELM_REPOSITORY_CACHE", cache)

	client := New(&rest.Config{})
	want := must(LoadLocal(filepath.Join(served, "lumi-1.4.0.tgz")))(t).Digest
	for _, source := range []string{"imply/lumi", server.URL + "/lumi-1.4.0.tgz"} {
		equal(t, source, must(client.LoadChart(t.Context(), source, "1.4.0"))(t).Digest, want)
	}
	_, err := client.LoadChart(t.Context(), "imply/lumi", "1.3.0")
	refused(t, err, "chart imply/lumi, version 1.3.0")
	_, err = client.LoadChart(t.Context(), strings.Replace(server.URL, "//", "//me:hunter2@", 1)+"/missing.tgz", "1.4.0")
	refused(t, err, "404")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the password shows: %v", err)
	}
}

func TestLoadChartFromARegistry(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("trusts the registry through SSL_CERT_FILE")
	}
	chart := must(LoadLocal(lumi(t, charts.Options{}, nil)))(t)
	content := map[string][]byte{}
	store := func(data []byte) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
		content[digest] = data
		return digest
	}
	describe := func(mediaType string, data []byte) string {
		return fmt.Sprintf(`{"mediaType":"application/vnd.cncf.helm.%s","digest":%q,"size":%d}`, mediaType, store(data), len(data))
	}
	content["1.4.0"] = fmt.Appendf(nil, `{"schemaVersion":2,"config":%s,"layers":[%s]}`,
		describe("config.v1+json", []byte(`{"name":"lumi","version":"1.4.0"}`)),
		describe("chart.content.v1.tar+gzip", must(chart.Archive())(t)))
	store(content["1.4.0"])
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, ok := content[path.Base(r.URL.Path)]
		if !ok {
			http.NotFound(w, r)
			return
		}
		if strings.Contains(r.URL.Path, "/manifests/") {
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		}
		w.Header().Set("Docker-Content-Digest", fmt.Sprintf("sha256:%x", sha256.Sum256(data)))
		w.Header().Set("Content-Length", fmt.Sprint(len(data)))
		_, _ = w.Write(data)
	}))
	defer server.Close()
	home := t.TempDir()
	roots := filepath.Join(home, "roots.pem")
	succeed(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("SSL_CERT_FILE", roots)
	t.Setenv("DOCKER_CONFIG", home)
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(home, "registry.json"))

	source := "oci://" + server.Listener.Addr().String() + "/charts/lumi"
	equal(t, "digest", must(New(&rest.Config{}).LoadChart(t.Context(), source, "1.4.0"))(t).Digest, chart.Digest)
}
