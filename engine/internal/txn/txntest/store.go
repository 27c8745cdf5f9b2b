package txntest

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// Store returns the cluster's journals, as this process reaches them.
func (p *Process) Store(namespace string) *journal.Store {
	return &journal.Store{Namespace: namespace, Secrets: secrets{p: p}, Metadata: summaries{p: p}}
}

// secrets has those methods of a client that a journal.Store calls.
type secrets struct {
	corev1client.SecretInterface
	p *Process
}

var secretsResource = cluster.Secrets.GVR().GroupResource()

func (s secrets) Create(_ context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	c := s.p.cluster
	return secret, s.p.request(Request{Object: cluster.Secrets.Ref(secret), Journal: true, Send: func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.secrets[secret.Name] != nil {
			return apierrors.NewAlreadyExists(secretsResource, secret.Name)
		}
		c.secrets[secret.Name] = secret.DeepCopy()
		return nil
	}})
}

func (s secrets) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Secret, error) {
	c := s.p.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.secrets[name] == nil {
		return nil, apierrors.NewNotFound(secretsResource, name)
	}
	return c.secrets[name], nil
}

func (s secrets) Delete(_ context.Context, name string, _ metav1.DeleteOptions) error {
	c := s.p.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.secrets, name)
	return nil
}

func (s secrets) List(_ context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	c := s.p.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	list := &corev1.SecretList{}
	for _, secret := range c.secrets {
		if selector.Matches(labels.Set(secret.Labels)) {
			list.Items = append(list.Items, *secret)
		}
	}
	return list, nil
}

// summaries lists the same Secrets without their data.
type summaries struct {
	metadata.ResourceInterface
	p *Process
}

func (s summaries) List(ctx context.Context, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	whole, err := secrets{p: s.p}.List(ctx, options)
	if err != nil {
		return nil, err
	}
	list := &metav1.PartialObjectMetadataList{}
	for _, secret := range whole.Items {
		list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: secret.ObjectMeta})
	}
	return list, nil
}
