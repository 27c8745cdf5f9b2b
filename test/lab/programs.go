package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// EnvBin names a folder that holds the lab's programs.
	EnvBin = "RUNBOOK_LAB_BIN"
	// EnvSource, set to "conda" or "go", allows only that source of programs.
	EnvSource = "RUNBOOK_LAB_SOURCE"

	mainModule = "github.com/runbook/runbook"
)

// toolset is a set of programs that are installed together.
type toolset struct {
	condaCache, goCache string // folders in the cache; a new version needs a new name
	condaPackages       []string
	goPackages          map[string]string // by program
	goModule            string            // the folder in test that they are built from
	linkerFlags         string
}

var controlPlane = toolset{
	condaCache:    "conda-kubernetes-1.34.3",
	condaPackages: []string{"kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"},
	goCache:       "go-kubernetes-1.37.2",
	goModule:      "controlplane",
	goPackages: map[string]string{
		"etcd":                    "go.etcd.io/etcd/server/v3",
		"kube-apiserver":          "k8s.io/kubernetes/cmd/kube-apiserver",
		"kube-controller-manager": "k8s.io/kubernetes/cmd/kube-controller-manager",
		"kube-scheduler":          "k8s.io/kubernetes/cmd/kube-scheduler",
		"kubectl":                 "k8s.io/kubernetes/cmd/kubectl",
	},
	// Unstamped, the programs call themselves v0.0.0, which charts refuse.
	linkerFlags: "-X k8s.io/component-base/version.gitVersion=v1.37.2" +
		" -X k8s.io/component-base/version.gitMajor=1 -X k8s.io/component-base/version.gitMinor=37",
}

var helm = toolset{
	condaCache:    "conda-helm-4.2.0",
	condaPackages: []string{"kubernetes-helm=4.2.0"},
	goCache:       "go-helm-4.3.2",
	goModule:      "controlplane",
	goPackages:    map[string]string{"helm": "helm.sh/helm/v4/cmd/helm"},
	linkerFlags:   "-X helm.sh/helm/v4/internal/version.version=v4.3.2",
}

var prometheus = toolset{
	condaCache:    "conda-prometheus-2.34.0",
	condaPackages: []string{"prometheus=2.34.0"},
	goCache:       "go-prometheus-3.5.0",
	goModule:      "monitoring",
	goPackages:    map[string]string{"prometheus": "github.com/prometheus/prometheus/cmd/prometheus"},
}

var alertmanager = toolset{
	goCache:    "go-alertmanager-0.28.1",
	goModule:   "monitoring",
	goPackages: map[string]string{"alertmanager": "github.com/prometheus/alertmanager/cmd/alertmanager"},
}

// FetchMonitoring installs Prometheus and Alertmanager, which may take longer than a test may.
func FetchMonitoring(ctx context.Context) error {
	_, prometheusErr := prometheus.find(ctx, "prometheus")
	_, alertmanagerErr := alertmanager.find(ctx, "alertmanager")
	return errors.Join(prometheusErr, alertmanagerErr)
}

// find returns the path of a program: in the folder named by [EnvBin], on the PATH, or else
// in the cache, where it installs it on first use.
func (s toolset) find(ctx context.Context, program string) (string, error) {
	if dir := os.Getenv(EnvBin); dir != "" && s.check(dir) == nil {
		return filepath.Abs(filepath.Join(dir, program))
	}
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	dir, err := s.cached(ctx)
	if err != nil {
		return "", fmt.Errorf("lab: %w; or put %s on the PATH", err, program)
	}
	return filepath.Join(dir, program), nil
}

// Helm returns the path of a real helm 4, installing it on first use. The
// folder named by [EnvBin] need not hold one.
func Helm(ctx context.Context) (string, error) {
	dir := os.Getenv(EnvBin)
	if dir == "" || helm.check(dir) != nil {
		var err error
		if dir, err = helm.cached(ctx); err != nil {
			return "", fmt.Errorf("lab: %w", err)
		}
	}
	return filepath.Abs(filepath.Join(dir, "helm"))
}

// locate returns the folder that holds the programs.
func (s toolset) locate(ctx context.Context) (string, error) {
	dir := os.Getenv(EnvBin)
	if dir == "" {
		return s.cached(ctx)
	}
	if err := s.check(dir); err != nil {
		return "", fmt.Errorf("%s: %w; add the program, or unset the variable", EnvBin, err)
	}
	return filepath.Abs(dir)
}

func (s toolset) check(dir string) error {
	for program := range s.goPackages {
		if _, err := os.Stat(filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	return nil
}

// source is one way to put a toolset's programs into prefix/bin.
type source struct {
	cache   string
	install func(ctx context.Context, prefix string) error
}

func (s toolset) sources() ([]source, error) {
	conda, built := source{s.condaCache, s.fromConda}, source{s.goCache, s.fromGo}
	if s.goCache == "" {
		return []source{conda}, nil // it is no Go program
	}
	if s.condaCache == "" {
		return []source{built}, nil
	}
	switch choice := os.Getenv(EnvSource); choice {
	case "conda":
		return []source{conda}, nil
	case "go":
		return []source{built}, nil
	case "":
		if _, err := exec.LookPath("micromamba"); err == nil {
			return []source{conda, built}, nil
		}
		return []source{built}, nil
	default:
		return nil, fmt.Errorf("%s is %q; set it to conda or go, or unset it", EnvSource, choice)
	}
}

// cached returns the programs' folder in the user's cache, filling it from the
// first source that works.
func (s toolset) cached(ctx context.Context) (string, error) {
	sources, err := s.sources()
	if err != nil {
		return "", err
	}
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("cache folder: %w; or set %s", err, EnvBin)
	}
	root = filepath.Join(root, "runbook-lab")
	for _, from := range sources {
		if prefix := filepath.Join(root, from.cache); isComplete(prefix) {
			return filepath.Join(prefix, "bin"), nil
		}
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", err
	}
	for i, from := range sources {
		if i > 0 {
			fmt.Fprintf(os.Stderr, "lab: %v\n", err)
		}
		prefix := filepath.Join(root, from.cache)
		if err = from.installOnce(ctx, prefix); err == nil {
			return filepath.Join(prefix, "bin"), nil
		}
	}
	return "", err
}

// installOnce holds a file lock, because test binaries start side by side.
func (s source) installOnce(ctx context.Context, prefix string) error {
	lock := flock.New(prefix + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("%s: %w", lock.Path(), err)
	}
	defer lock.Close()
	if isComplete(prefix) {
		return nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	if err := s.install(ctx, prefix); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(prefix, "complete"), nil, 0o644)
}

func isComplete(prefix string) bool {
	_, err := os.Stat(filepath.Join(prefix, "complete"))
	return err == nil
}

func (s toolset) fromConda(ctx context.Context, prefix string) error {
	fmt.Fprintf(os.Stderr, "lab: installing %s into %s\n", strings.Join(s.condaPackages, " "), prefix)
	args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	return runInstaller(exec.CommandContext(ctx, "micromamba", append(args, s.condaPackages...)...))
}

func (s toolset) fromGo(ctx context.Context, prefix string) error {
	checkout, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", mainModule).Output()
	if err != nil {
		return fmt.Errorf("module %s: %w; run from inside its checkout, or set %s", mainModule, err, EnvBin)
	}
	for program, pkg := range s.goPackages {
		fmt.Fprintf(os.Stderr, "lab: building %s into %s; this happens once and can take minutes\n", program, prefix)
		build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags", "-s -w "+s.linkerFlags,
			"-o", filepath.Join(prefix, "bin", program), pkg)
		build.Dir = filepath.Join(strings.TrimSpace(string(checkout)), "test", s.goModule)
		build.Env = append(build.Environ(), "GOWORK=off")
		if err := runInstaller(build); err != nil {
			return err
		}
	}
	return nil
}

func runInstaller(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
