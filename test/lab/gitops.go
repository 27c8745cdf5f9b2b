package lab

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// GitOpsNamespace is also the name of the default Argo CD instance in it.
	GitOpsNamespace = "openshift-gitops"

	infraLabel = "node-role.kubernetes.io/infra"
)

type gitopsServiceSpec struct {
	nodePlacement `json:",inline"`
	RunOnInfra    bool `json:"runOnInfra,omitempty"`
}

var gitopsServices = definition{
	group: "pipelines.openshift.io", kind: "GitopsService", plural: "gitopsservices", clusterScoped: true,
	versions: []version{{name: "v1alpha1", spec: reflect.TypeFor[gitopsServiceSpec]()}},
}

// GitOpsOptions vary OpenShift GitOps.
type GitOpsOptions struct {
	// SelectorInTemplates makes runOnInfra put the infra selector into the pod
	// templates, as up to release 1.21. Otherwise it only writes the
	// namespace's [NodeSelectorAnnotation], which moves no running pod.
	SelectorInTemplates bool
}

// GitOps is OpenShift GitOps with the GitopsService "cluster". Its [Operator]
// acts on that; its Sync and WaitSettled cover the Argo CD operator too.
type GitOps struct {
	*Operator
	Resource schema.GroupVersionResource
	// ArgoCD is the default instance, which the GitopsService owns.
	ArgoCD *ArgoCD
}

// GitOps is [Lab.StartGitOps] for a test.
func (l *Lab) GitOps(t testing.TB, options GitOpsOptions) *GitOps {
	t.Helper()
	gitOps, err := l.StartGitOps(t.Context(), options)
	must(t, err)
	return gitOps
}

// StartGitOps installs OpenShift GitOps, after [Lab.StartOpenShift], and
// returns when its pods are Ready. A cluster without nodes first gets
// [OpenShiftNodes], with the pods on the workers.
func (l *Lab) StartGitOps(ctx context.Context, options GitOpsOptions) (*GitOps, error) {
	argoCD, err := l.argoCDOperator(ctx)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(
		l.StartOpenShift(ctx),
		l.installCRDs(ctx, "gitops", gitopsServices),
		l.own.ensureNamespace(ctx, GitOpsNamespace),
	); err != nil {
		return nil, err
	}
	if err := l.ApplyYAML(ctx, `{apiVersion: pipelines.openshift.io/v1alpha1, kind: GitopsService, metadata: {name: cluster}, spec: {}}`); err != nil {
		return nil, err
	}
	operator, err := l.newOperator("gitops-operator", gitopsServices, argoCDs)
	if err != nil {
		return nil, err
	}
	operator.downstream = argoCD
	if err := operator.start(gitOpsOperator{operator, options}.reconcileServices); err != nil {
		return nil, err
	}
	gitOps := &GitOps{operator, gitopsServices.resource(), &ArgoCD{argoCD, argoCDs.resource(), GitOpsNamespace, GitOpsNamespace}}
	return gitOps, l.settleOnWorkers(ctx, operator, GitOpsNamespace)
}

// gitOpsOperator stands in for the OpenShift GitOps operator.
type gitOpsOperator struct {
	*Operator
	GitOpsOptions
}

func (g gitOpsOperator) reconcileServices(ctx context.Context, found snapshot) error {
	var wanted []workload
	for _, service := range found[gitopsServices.kind] {
		spec, err := specOf[gitopsServiceSpec](&service)
		if err != nil {
			return err
		}
		placement := spec.nodePlacement
		if !g.SelectorInTemplates {
			if err := g.annotateNamespace(ctx, spec.RunOnInfra); err != nil {
				return err
			}
		} else if spec.RunOnInfra {
			placement.NodeSelector = map[string]string{infraLabel: ""}
			maps.Copy(placement.NodeSelector, spec.NodeSelector)
		}
		if err := g.placeDefaultInstance(ctx, &service, found[argoCDs.kind], placement); err != nil {
			return err
		}
		for _, name := range []string{"cluster", "gitops-plugin"} {
			wanted = append(wanted, component{owner: &service, namespace: GitOpsNamespace, name: name, placement: placement}.deployment())
		}
	}
	return g.converge(ctx, gitopsServices.kind, wanted)
}

// annotateNamespace overwrites an earlier selector, and never brings it back.
func (g gitOpsOperator) annotateNamespace(ctx context.Context, runOnInfra bool) error {
	const selector = infraLabel + "="
	namespace, err := g.client.metadata.Resource(namespaceResource).Get(ctx, GitOpsNamespace, metav1.GetOptions{})
	if err != nil || runOnInfra == (namespace.Annotations[NodeSelectorAnnotation] == selector) {
		return err
	}
	annotations := tree{NodeSelectorAnnotation: nil}
	if runOnInfra {
		annotations[NodeSelectorAnnotation] = selector
	}
	return g.patch(ctx, objectKey{resource: namespaceResource, name: GitOpsNamespace}, types.MergePatchType,
		tree{"metadata": tree{"resourceVersion": namespace.ResourceVersion, "annotations": annotations}})
}

// placeDefaultInstance overwrites the instance's nodePlacement, and leaves the
// rest of an existing instance to its users.
func (g gitOpsOperator) placeDefaultInstance(ctx context.Context, service *unstructured.Unstructured, instances []unstructured.Unstructured, placement nodePlacement) error {
	instance := &unstructured.Unstructured{Object: tree{
		"apiVersion": argoCDs.resource().GroupVersion().String(), "kind": argoCDs.kind,
		"metadata": tree{"namespace": GitOpsNamespace, "name": GitOpsNamespace},
		"spec":     tree{"applicationSet": tree{}, "sso": tree{"provider": "dex"}},
	}}
	i := slices.IndexFunc(instances, func(instance unstructured.Unstructured) bool {
		return instance.GetNamespace() == GitOpsNamespace && instance.GetName() == GitOpsNamespace
	})
	if i >= 0 {
		instance = instances[i].DeepCopy()
	}
	instance.SetOwnerReferences(controlledBy(service))
	unstructured.RemoveNestedField(instance.Object, "spec", "nodePlacement")
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&placement)
	if err == nil && len(content) > 0 {
		err = unstructured.SetNestedMap(instance.Object, content, "spec", "nodePlacement")
	}
	if err != nil {
		return err
	}
	client := g.client.dynamic.Resource(argoCDs.resource()).Namespace(GitOpsNamespace)
	if i < 0 {
		// The API server holds a create back for seconds while the CRD is new.
		_, err = client.Apply(ctx, GitOpsNamespace, instance, metav1.ApplyOptions{FieldManager: g.client.config.UserAgent})
	} else if !reflect.DeepEqual(instance.Object, instances[i].Object) {
		_, err = client.Update(ctx, instance, metav1.UpdateOptions{})
	}
	return err
}
