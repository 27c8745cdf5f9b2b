package release

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	records "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// rendering is what a chart makes of some values.
type rendering struct {
	objects []object
	hooks   []hook
}

// hook is an object that Helm creates at certain events, outside the manifest.
type hook struct {
	object
	events []records.HookEvent
}

func (r rendering) all() []object {
	all := append([]object(nil), r.objects...)
	for _, h := range r.hooks {
		all = append(all, h.object)
	}
	return all
}

// occasion is all that templates see besides the chart and the values. It
// remembers what chance and the clock answered, so that renderings on one
// occasion differ only by their values.
type occasion struct {
	revision     int
	now          time.Time
	capabilities *common.Capabilities
	// emptyCluster makes every lookup find nothing, as before an install.
	emptyCluster bool

	answers map[string][]reflect.Value
	lookups []Access
}

// randomFuncs are the template functions whose result differs from call to call.
var randomFuncs = []string{
	"bcrypt", "encryptAES", "genCA", "genCAWithKey", "genPrivateKey", "genSelfSignedCert",
	"genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey", "htpasswd", "randAlpha",
	"randAlphaNum", "randAscii", "randBytes", "randInt", "randNumeric", "shuffle", "uuidv4",
}

// funcs returns the template functions for one rendering.
func (o *occasion) funcs(s *session) template.FuncMap {
	if o.answers == nil {
		o.answers = map[string][]reflect.Value{}
	}
	funcs := template.FuncMap{
		"now": func() time.Time { return o.now },
		"lookup": func(apiVersion, kind, namespace, name string) (map[string]any, error) {
			if o.emptyCluster {
				return map[string]any{}, nil
			}
			if err := o.noteLookup(s, schema.FromAPIVersionAndKind(apiVersion, kind), namespace, name); err != nil {
				return nil, err
			}
			return engine.NewLookupFunction(s.config)(apiVersion, kind, namespace, name)
		},
	}
	originals := sprig.TxtFuncMap()
	calls := map[string]int{}
	for _, name := range randomFuncs {
		original := reflect.ValueOf(originals[name])
		funcs[name] = reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
			call := fmt.Sprint(name, interfaces(args))
			calls[call]++
			key := fmt.Sprint(call, calls[call])
			if o.answers[key] == nil {
				o.answers[key] = original.Call(args)
			}
			return o.answers[key]
		}).Interface()
	}
	return funcs
}

func interfaces(values []reflect.Value) []any {
	out := make([]any, len(values))
	for i, v := range values {
		out[i] = v.Interface()
	}
	return out
}

func (o *occasion) noteLookup(s *session, kind schema.GroupVersionKind, namespace, name string) error {
	resource, namespaced, err := s.locate(kind)
	if err != nil {
		return err
	}
	read := Access{Group: kind.Group, Resource: resource, Name: name, Verbs: []string{"get"}}
	if namespaced {
		read.Namespace = namespace
	}
	if name == "" {
		read.Verbs = []string{"list"}
	}
	o.lookups = append(o.lookups, read)
	return nil
}

func (s *session) capabilities() (*common.Capabilities, error) {
	server, err := s.discovery.ServerVersion()
	if err != nil {
		return nil, err
	}
	served, err := action.GetVersionSet(s.discovery)
	if err != nil {
		return nil, err
	}
	return &common.Capabilities{
		KubeVersion: common.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor},
		APIVersions: served,
		HelmVersion: common.DefaultCapabilities.HelmVersion,
	}, nil
}

func (s *session) render(r recipe, values map[string]any, on *occasion) (rendering, error) {
	files, err := s.execute(r, values, on)
	if err != nil {
		return rendering{}, renderError(err)
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, documents, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return rendering{}, renderError(err)
	}
	var out rendering
	for _, d := range documents {
		objects, err := s.parseDocument(d.Name, d.Content)
		if err != nil {
			return rendering{}, err
		}
		out.objects = append(out.objects, objects...)
	}
	out.hooks, err = s.parseHooks(hooks)
	return out, err
}

func (s *session) execute(r recipe, values map[string]any, on *occasion) (map[string]string, error) {
	chart, values, err := r.inputs(values)
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(chart, values); err != nil {
		return nil, err
	}
	scope, err := util.ToRenderValues(chart, values, common.ReleaseOptions{
		Name:      s.ref.Name,
		Namespace: s.ref.Namespace,
		Revision:  on.revision,
		IsInstall: on.revision == 1,
		IsUpgrade: on.revision > 1,
	}, on.capabilities)
	if err != nil {
		return nil, err
	}
	return engine.Engine{CustomTemplateFuncs: on.funcs(s)}.RenderWithContext(s.ctx, chart, scope)
}

func (s *session) parseHooks(stored []*records.Hook) ([]hook, error) {
	var hooks []hook
	for _, h := range stored {
		objects, err := s.parseDocument(h.Path, h.Manifest)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			hooks = append(hooks, hook{o, h.Events})
		}
	}
	return hooks, nil
}
