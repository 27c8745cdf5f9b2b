package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/runbook/runbook/test/lab"
)

const (
	rolloutsPerRound = 5
	noticeTarget     = 250 * time.Millisecond

	webDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: default, name: web}
spec:
  replicas: 3
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
`
	// The last step shows, on the Deployment itself, when the wait was over.
	rollAndMark = `
params:
  round: {type: string, required: true}
steps:
  - name: Change the template
    patch:
      resource: deployments
      name: web
      merge: {spec: {template: {metadata: {labels: {round: "${{ params.round }}"}}}}}
  - name: Wait for the rollout
    timeout: 1m
    rollout: {resource: deployments, name: web}
  - name: Mark the Deployment
    label: {resource: deployments, name: web, set: {round: "${{ params.round }}"}, overwrite: true}
`
)

// noticeRollout measures from the end of a rollout to the next step's write.
func (b *bench) noticeRollout(ctx context.Context) ([]row, error) {
	l, err := lab.Start(ctx, lab.Options{})
	if err != nil {
		return nil, err
	}
	defer l.Stop()
	if err := errors.Join(l.CreateNodes(ctx, lab.Nodes("worker")...), l.ApplyYAML(ctx, webDeployment)); err != nil {
		return nil, err
	}
	if _, err := b.kubectl(ctx, l, "rollout", "status", "deployment/web", "--timeout=1m"); err != nil {
		return nil, err
	}
	var ours, theirs costs
	var slowest time.Duration
	for round := range rolloutsPerRound * b.rounds {
		// Rollouts of different lengths keep a poller from being lucky every time.
		startUp := time.Second + time.Duration(round%rolloutsPerRound)*110*time.Millisecond
		l.Kubelet.SetRule(func(*corev1.Pod) lab.Behaviour { return lab.Behaviour{ReadyAfter: startUp} })
		product, peer, err := b.rollOut(ctx, l, strconv.Itoa(round))
		if err != nil {
			return nil, err
		}
		ours, theirs, slowest = append(ours, cost{time: product}), append(theirs, cost{time: peer}), max(slowest, product)
	}
	return []row{{
		work: "From the end of a rollout to the next step's write",
		ours: fmt.Sprintf("%s, at worst %s", ours.typical(), duration(slowest)),
		peer: "`kubectl rollout status` exiting", theirs: theirs.typical().String(),
		target: "≤ " + duration(noticeTarget), met: slowest <= noticeTarget,
	}}, nil
}

// rollOut returns how long after one rollout's end the product and kubectl acted.
func (b *bench) rollOut(ctx context.Context, l *lab.Lab, round string) (product, peer time.Duration, err error) {
	path, err := b.writeRunbook("roll-and-mark", rollAndMark)
	if err != nil {
		return 0, 0, err
	}
	group, ctx := errgroup.WithContext(ctx)
	events, err := l.Client.AppsV1().Deployments(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return 0, 0, err
	}
	defer events.Stop()
	var finished, marked time.Time
	var status outcome
	group.Go(func() error {
		_, _, err := b.runbook(ctx, l.Kubeconfig, "run", path, "--yes", "--set", "round="+round)
		return err
	})
	group.Go(func() (err error) {
		if _, err := await(events, func(d *appsv1.Deployment) bool { return d.Spec.Template.Labels["round"] == round }); err != nil {
			return err
		}
		group.Go(func() (err error) {
			status, err = b.kubectl(ctx, l, "rollout", "status", "deployment/web", "--timeout=1m")
			return err
		})
		isMarked := func(d *appsv1.Deployment) bool { return d.Labels["round"] == round }
		last, err := await(events, func(d *appsv1.Deployment) bool { return rolledOut(d) || isMarked(d) })
		if finished = time.Now(); err != nil {
			return err
		} else if isMarked(last) {
			return errors.New("the run went on before the Deployment had rolled out")
		}
		_, err = await(events, isMarked)
		marked = time.Now()
		return err
	})
	err = group.Wait()
	return marked.Sub(finished), status.ended.Sub(finished), err
}

func rolledOut(d *appsv1.Deployment) bool {
	s, want := d.Status, *d.Spec.Replicas
	return s.ObservedGeneration == d.Generation && s.Replicas == want && s.UpdatedReplicas == want && s.AvailableReplicas == want
}

func await(events watch.Interface, holds func(*appsv1.Deployment) bool) (*appsv1.Deployment, error) {
	for event := range events.ResultChan() {
		if d, is := event.Object.(*appsv1.Deployment); is && holds(d) {
			return d, nil
		} else if event.Type == watch.Error {
			return nil, fmt.Errorf("watching the Deployment: %w", apierrors.FromObject(event.Object))
		}
	}
	return nil, errors.New("the watch on the Deployment ended early")
}
