package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/test/lab"
)

// concurrency is the product's default, and that of the blind PATCHes.
const concurrency = 16

// A cluster is an API server and etcd alone, so that nothing but the measured
// program has work to do.
type cluster struct {
	*lab.Lab
	// client speaks protobuf, with no rate limit, and http1 does so over HTTP/1.1.
	client, http1 kubernetes.Interface
}

func startCluster(ctx context.Context) (*cluster, error) {
	l, err := lab.Start(ctx, lab.Options{NoControllers: true, NoScheduler: true, NoKubelet: true})
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(l.Config)
	config.UserAgent, config.QPS, config.ContentType = "bench", -1, runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	config.NextProtos = []string{"http/1.1"}
	http1, failure := kubernetes.NewForConfig(config)
	if err = errors.Join(err, failure); err != nil {
		l.Stop()
		return nil, err
	}
	return &cluster{l, client, http1}, nil
}

// addNodes creates the nodes with the numbers from first up to end.
func (c *cluster) addNodes(ctx context.Context, first, end int) error {
	return inParallel(ctx, end-first, func(ctx context.Context, i int) error {
		_, err := c.client.CoreV1().Nodes().Create(ctx, node(first+i), metav1.CreateOptions{})
		return err
	})
}

// requestsSince counts the product's requests in the API server's audit log.
// Each is logged on arrival, so none is missing once the product has exited.
func (c *cluster) requestsSince(mark lab.Mark) (count int, err error) {
	file, err := os.Open(filepath.Join(c.Dir(), "audit.log"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.Seek(int64(mark), io.SeekStart); err != nil {
		return 0, err
	}
	for events := json.NewDecoder(file); ; {
		var event struct{ Stage, UserAgent string }
		switch err := events.Decode(&event); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return count, nil
		case err != nil:
			return 0, err
		case event.Stage == "RequestReceived" && strings.HasPrefix(event.UserAgent, "runbook"):
			count++
		}
	}
}

// inParallel calls do for each index below n, until one fails.
func inParallel(ctx context.Context, n int, do func(context.Context, int) error) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i := 0; i < n && working.Err() == nil; i++ {
		group.Go(func() error { return do(working, i) })
	}
	return errors.Join(group.Wait(), ctx.Err())
}
