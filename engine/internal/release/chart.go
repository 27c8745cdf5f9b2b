package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	charts "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/downloader"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/registry"
)

// Chart is a whole chart, subcharts included. It never changes.
type Chart struct {
	// Digest is "sha256:" and the hash of the files' names and contents. It is
	// the same for a folder and for its Archive.
	Digest string

	name, version string
	files         []*common.File
}

// IsLocal reports whether source is a path rather than a reference to fetch.
// As for Helm, "repo/name" is a path if it exists.
func IsLocal(source string) bool {
	if strings.Contains(source, "://") {
		return false
	}
	if filepath.IsAbs(source) || strings.HasPrefix(source, ".") || strings.HasSuffix(source, ".tgz") {
		return true
	}
	_, err := os.Stat(source)
	return err == nil || !strings.Contains(source, "/")
}

// LoadLocal reads a chart's folder or archive.
func LoadLocal(path string) (*Chart, error) {
	defer mute()()
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", path, err)
	}
	return newChart(loaded), nil
}

// LoadArchive reads a packaged chart.
func LoadArchive(data []byte) (*Chart, error) {
	defer mute()()
	loaded, err := loader.LoadArchive(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("chart archive: %w", err)
	}
	return newChart(loaded), nil
}

// LoadChart reads a folder or archive, or fetches "repo/name", a URL or an
// oci:// reference at the given version, with the repositories and logins that
// the helm command would use. It writes nothing to disk.
func (c *Client) LoadChart(ctx context.Context, source, version string) (*Chart, error) {
	if IsLocal(source) {
		return LoadLocal(source)
	}
	type result struct {
		data []byte
		err  error
	}
	// Helm's downloads take no context, so one that is given up ends by its own timeout.
	done := make(chan result, 1)
	go func() {
		data, err := fetch(source, version)
		done <- result{data, err}
	}()
	var got result
	select {
	case got = <-done:
	case <-ctx.Done():
		got.err = ctx.Err()
	}
	if got.err == nil {
		return LoadArchive(got.data)
	}
	err := fmt.Errorf("chart %s, version %s: %w; check that `helm pull` can fetch it", source, version, got.err)
	if u, parseErr := url.Parse(source); parseErr == nil && u.User != nil {
		return nil, &withheld{strings.ReplaceAll(err.Error(), u.User.String()+"@", ""), err}
	}
	return nil, err
}

func fetch(source, version string) ([]byte, error) {
	settings := cli.New()
	d := downloader.ChartDownloader{
		Out:              io.Discard,
		Getters:          getter.Getters(),
		RepositoryConfig: settings.RepositoryConfig,
		RepositoryCache:  settings.RepositoryCache,
	}
	if registry.IsOCI(source) {
		client, err := registry.NewClient(registry.ClientOptCredentialsFile(settings.RegistryConfig))
		if err != nil {
			return nil, err
		}
		d.RegistryClient = client
		d.Options = append(d.Options, getter.WithRegistryClient(client))
	}
	_, location, err := d.ResolveChartVersion(source, version)
	if err != nil {
		return nil, err
	}
	g, err := d.Getters.ByScheme(location.Scheme)
	if err != nil {
		return nil, err
	}
	data, err := g.Get(location.String(), d.Options...)
	if err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

func newChart(loaded *charts.Chart) *Chart {
	files := slices.SortedFunc(slices.Values(loaded.Raw), func(a, b *common.File) int {
		return strings.Compare(a.Name, b.Name)
	})
	sum := sha256.New()
	for _, f := range files {
		fmt.Fprintf(sum, "%q %d\n%s", f.Name, len(f.Data), f.Data)
	}
	return &Chart{
		Digest:  fmt.Sprintf("sha256:%x", sum.Sum(nil)),
		name:    loaded.Name(),
		version: loaded.Metadata.Version,
		files:   files,
	}
}

// Archive packages the chart. The same content gives the same bytes.
func (c *Chart) Archive() ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	tarred := tar.NewWriter(zipped)
	var errs []error
	for _, f := range c.files {
		errs = append(errs, tarred.WriteHeader(&tar.Header{Name: c.name + "/" + f.Name, Mode: 0o644, Size: int64(len(f.Data))}))
		_, err := tarred.Write(f.Data)
		errs = append(errs, err)
	}
	if err := errors.Join(append(errs, tarred.Close(), zipped.Close())...); err != nil {
		return nil, fmt.Errorf("chart %s: %w", c.name, err)
	}
	return out.Bytes(), nil
}

// load returns a copy for Helm, which alters the charts that it renders.
func (c *Chart) load() (*charts.Chart, error) {
	files := make([]*archive.BufferedFile, len(c.files))
	for i, f := range c.files {
		files[i] = &archive.BufferedFile{Name: f.Name, ModTime: f.ModTime, Data: f.Data}
	}
	return loader.LoadFiles(files)
}
