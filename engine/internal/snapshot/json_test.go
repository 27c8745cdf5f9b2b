package snapshot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/runbook/runbook/engine/internal/cluster"
)

func wantKubernetesDecoding(t *testing.T, kind schema.GroupVersionKind, text []byte) {
	t.Helper()
	want := emptyObject(kind)
	wantErr := utiljson.Unmarshal(text, want)
	got, err := typed(kind, text)
	if fmt.Sprint(err) != fmt.Sprint(wantErr) || !reflect.DeepEqual(got, want) {
		t.Errorf("%s %.300s:\ngot  %.500v, %v\nwant %.500v, %v", kind, text, fmt.Sprint(got), err, fmt.Sprint(want), wantErr)
	}
}

func TestEveryBuiltInIsDecodedAsKubernetesDoes(t *testing.T) {
	for kind := range scheme.Scheme.AllKnownTypes() {
		for seed := range int64(3) {
			object := emptyObject(kind)
			fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(seed), scheme.Codecs).NilChance(0.2).NumElements(0, 2).Fill(object)
			if text, err := json.Marshal(object); err == nil {
				wantKubernetesDecoding(t, kind, text)
			}
		}
	}
}

func TestAPodNeedsNoSecondDecoder(t *testing.T) {
	const pod = `{"metadata":{"name":"a\u0026b","labels":{"a":"b"},"creationTimestamp":null,"new":[{}]},"spec":{"priority":-1,"hostPID":true,` +
		`"containers":[{"args":[],"resources":{"limits":{"cpu":"1"}}}]}}`
	if !fillers.Get().(*filler).fillFrom([]byte(pod), emptyObject(cluster.Pods.GVK())) {
		t.Error("the filler has declined it")
	}
}

func TestOddValuesAreDecodedAsKubernetesDoes(t *testing.T) {
	places := []string{
		`{"metadata":%s}`, `{"Metadata":%s}`, `{"metadata":{"name":%s}}`, `{"metadata":{"n\u0061me":%s}}`, `{"metadata":{"generation":%s}}`,
		`{"metadata":{"labels":%s}}`, `{"metadata":{"labels":{"a":"x","b":%s}}}`, `{"metadata":{"finalizers":["a",%s]}}`,
		`{"metadata":{"creationTimestamp":%s}}`, `{"metadata":{"deletionTimestamp":%s}}`, `{"spec":{"priority":%s}}`, `{"spec":{"hostNetwork":%s}}`,
		`{"spec":{"affinity":%s}}`, `{"spec":{"containers":%s}}`, `{"spec":{"containers":[{"name":"a"},%s]}}`, `{"spec":{"overhead":{"cpu":"1","memory":%s}}}`,
		`{"spec":{"volumes":[{"emptyDir":%s}]}}`, `{"spec":{"containers":[{"ports":[{"hostPort":%s}],"livenessProbe":{"tcpSocket":{"port":%[1]s}}}]}}`,
	}
	values := []string{
		`null`, `true`, `0`, `-0`, `-1`, `1.0`, `1e2`, `2147483648`, `9223372036854775808`, `99999999999999999999`, `""`, `"1"`, `"true"`, `"null"`,
		`"\ud83d"`, `"\ud83d\ude00\/"`, "\"\xff\"", `"2026-01-31T22:00:00Z"`, `[]`, `[null]`, `{}`, `{"name":"a"}`, `{"NAME":"a"}`,
		` 1`, `"a" `, `{ }`, `[ ]`, `{"a" :1}`, `{"a": 1}`, `["a", "b"]`,
	}
	for _, place := range places {
		for _, value := range values {
			wantKubernetesDecoding(t, cluster.Pods.GVK(), fmt.Appendf(nil, place, value))
		}
	}
}

func TestADamagedListIsSplitOnlyIfItIsStillJSON(t *testing.T) {
	const list = `{"a": [1, {"b": null}], "items" : [ {"c": "\\", "d": "\"]}", "e": [true, -1.5e3]}, null, "\u00e9" ], "kind": "List"}`
	for at := 1; at < len(list)-1; at++ {
		for _, typo := range strings.Split(`{}[]",:\ 0x`+"\n", "") {
			for _, text := range []string{list[:at], list[:at] + list[at+1:], list[:at] + typo + list[at:], list[:at] + typo + list[at+1:]} {
				var items []json.RawMessage
				err := splitJSON(bufio.NewReader(strings.NewReader(text)), func(p piece) error {
					if p.isItem {
						items = append(items, p.text)
					}
					return nil
				})
				var want struct{ Items []json.RawMessage }
				wantErr := json.Unmarshal([]byte(text), &want)
				if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(items, want.Items) {
					t.Fatalf("%s: got %s, %v; want %s, %v", text, items, err, want.Items, wantErr)
				}
			}
		}
	}
}

func TestAListLongerThanTheWindowKeepsEveryItem(t *testing.T) {
	const node = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n%04d","labels":{"a":"%s"},"managedFields":[{"fieldsV1":{}}]}}`
	items := make([]string, 2000)
	for i := range items {
		items[i] = fmt.Sprintf(node, i, strings.Repeat("x", i))
	}
	s := must(Load(file(t, `{"items":[`+strings.Join(items, ",")+`],"kind":"List"}`)))
	q := cluster.Query{Resource: cluster.Nodes}
	whole, trimmed := must(s.Objects(t.Context(), q)), must(s.Typed(t.Context(), q))
	for i := range items {
		if want := strings.Repeat("x", i); whole[i].GetLabels()["a"] != want || trimmed[i].GetLabels()["a"] != want {
			t.Fatalf("%s has another's label", whole[i].GetName())
		}
	}
}

func TestPackedTextsComeBackWhole(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	var texts [][]byte
	var all []packed
	for _, size := range []int{0, 1, 15, 16, 5000, 1 << 16, 1 << 18, 40} {
		text := make([]byte, size)
		random.Read(text)
		for range 3 {
			texts, all = append(texts, text), append(all, pack(text))
			text = append(slices.Clone(text), byte(size))
		}
	}
	for i, p := range all {
		if !bytes.Equal(must(p.unpack()), texts[i]) {
			t.Errorf("the text of %d bytes has changed", len(texts[i]))
		}
	}
}
