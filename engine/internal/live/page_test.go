package live

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/runbook/runbook/engine/internal/cluster"
)

func readPage(body []byte) (p page, pods []corev1.Pod, err error) {
	if p, err = splitPage(cluster.Pods, body); err == nil {
		err = p.each(func(item runtime.Object) error {
			pods = append(pods, *item.(*corev1.Pod))
			return nil
		})
	}
	return p, pods, err
}

func TestAPageIsReadAsClientGoWritesIt(t *testing.T) {
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"}, Items: []corev1.Pod{
		{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.PodSpec{NodeName: "n1"}}, {ObjectMeta: metav1.ObjectMeta{Name: "b"}},
	}}
	for _, media := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		format, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), media)
		body, err := runtime.Encode(scheme.Codecs.EncoderForVersion(format.Serializer, corev1.SchemeGroupVersion), list)
		if err != nil {
			t.Fatal(err)
		}
		if p, pods, err := readPage(body); err != nil || p.version != "7" || p.next != "more" || !equality.Semantic.DeepEqual(pods, list.Items) {
			t.Errorf("%s: got %s, %s, %v, %v", media, p.version, p.next, pods, err)
		}
		// A page that is cut short must never pass for one with fewer items.
		for length := range body {
			if _, pods, err := readPage(body[:length]); err == nil && len(pods) < len(list.Items) {
				t.Errorf("%s: the first %d bytes pass for %d pods", media, length, len(pods))
			}
		}
	}
}
