package release

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/lab/charts"
)

// as returns a client for a user who has only these rights in the release's namespace.
func (f *fixture) as(user string, rights []Access) *Client {
	t, ctx, namespace := f.t, f.t.Context(), f.ref.Namespace
	t.Helper()
	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: user}}
	for _, a := range rights {
		if a.Namespace != namespace || strings.Contains(fmt.Sprint(a), "*") {
			t.Fatalf("too wide: %+v", a)
		}
		role.Rules = append(role.Rules, rbacv1.PolicyRule{
			APIGroups: []string{a.Group}, Resources: []string{a.Resource}, ResourceNames: strings.Fields(a.Name), Verbs: a.Verbs,
		})
	}
	must(f.lab.Client.RbacV1().Roles(namespace).Create(ctx, role, metav1.CreateOptions{}))(t)
	must(f.lab.Client.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: role.ObjectMeta,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: user},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}, metav1.CreateOptions{}))(t)
	lab.Eventually(t, func() error {
		review, err := f.lab.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               user,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Resource: "secrets", Verb: "list"},
			},
		}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			return fmt.Errorf("%s has no rights yet", user)
		}
		return err
	})
	return f.user(user)
}

func (f *fixture) user(name string) *Client {
	config := must(clientcmd.BuildConfigFromFlags("", f.lab.KubeconfigForUser(f.t, name)))(f.t)
	config.QPS = -1
	return New(config)
}

const rolesAndLookup = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: unchanged}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
{{- if and .Values.data.nodeSelector (not (lookup "v1" "Service" .Release.Namespace "absent")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: added}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: added}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: added}
subjects: [{kind: ServiceAccount, name: default}]
{{- end }}
`

func TestAccessIsEnough_Full(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)
	for name, install := range installers {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			dir := lumi(t, charts.Options{}, map[string]string{"swapped.yaml": swapped["swapped.yaml"], "roles.yaml": rolesAndLookup})
			f := install(t, l, name, dir, "--set", `hook.enabled=true,hook.events=post-upgrade\,pre-rollback`)
			original := f.live()
			const values = `{hook: {enabled: true, events: "post-upgrade,pre-rollback"}, ` + placed + `}`
			rights := f.prepare(values).Access()
			for _, a := range rights {
				if a.Group == "apps" && (a.Name == "" || !slices.Equal(a.Verbs, []string{"get", "patch"})) {
					t.Errorf("too wide: %+v", a)
				}
			}

			if _, err := f.user("nobody").Get(ctx, f.ref); !apierrors.IsForbidden(err) {
				t.Errorf("without rights: %v", err)
			}
			reader := f.as("reader", []Access{{"", "secrets", name, "", []string{"list"}}, {"", "services", name, "absent", []string{"get"}}})
			up := must(reader.Prepare(ctx, must(reader.Get(ctx, f.ref))(t), f.chart, parseValues(t, values)))(t)
			if err := reader.Check(ctx, up); !apierrors.IsForbidden(err) {
				t.Errorf("check by a reader: %v", err)
			}

			writer := f.as("writer", rights)
			start := l.Audit.Mark()
			up = must(writer.Prepare(ctx, must(writer.Get(ctx, f.ref))(t), f.chart, parseValues(t, values)))(t)
			succeed(t, writer.Check(ctx, up))
			equal(t, "writes before Apply", len(l.Audit.Since(t, start).Stored()), 0)
			must(writer.Apply(ctx, up, mark))(t)
			equal(t, "outcome", must(writer.Settle(ctx, f.ref, 1, mark))(t).Outcome, Applied)
			must(writer.Undo(ctx, f.ref, 1, mark))(t)
			equal(t, "objects", f.live(), original)
			if denied := l.Audit.Since(t, start).Where(func(r lab.Request) bool { return r.Code == http.StatusForbidden }); len(denied) > 0 {
				t.Errorf("forbidden: %v", denied)
			}
		})
	}
}
