package live

import (
	"bytes"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A page is one answer to a list.
type page struct {
	version, next string
	// each visits the items. None of them keeps the page in memory.
	each func(visit func(runtime.Object) error) error
}

func pageOf(list runtime.Object) (page, error) {
	head, err := meta.ListAccessor(list)
	if err != nil {
		return page{}, err
	}
	return page{head.GetResourceVersion(), head.GetContinue(), func(visit func(runtime.Object) error) error {
		return meta.EachListItemWithAlloc(list, visit)
	}}, nil
}

// The field numbers of Kubernetes' protobuf envelope, and of every list.
const (
	envelopeRaw             = 2
	listMetadata, listItems = 1, 2
)

// splitPage reads a built-in list's head alone, so that the next page can be asked
// for at once. Its items are decoded one at a time, as they are visited.
func splitPage(resource cluster.Resource, body []byte) (page, error) {
	envelope, isProtobuf := bytes.CutPrefix(body, []byte("k8s\x00"))
	if !isProtobuf { // a proxy may answer in JSON
		list, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), body)
		if err != nil {
			return page{}, err
		}
		return pageOf(list)
	}
	var head metav1.ListMeta
	var list []byte
	err := eachField(envelope, envelopeRaw, func(raw []byte) error {
		list = raw
		return eachField(list, listMetadata, head.Unmarshal)
	})
	if err == nil && list == nil {
		err = errors.New("the answer holds no list")
	}
	return page{head.ResourceVersion, head.Continue, func(visit func(runtime.Object) error) error {
		return eachField(list, listItems, func(raw []byte) error {
			item, err := scheme.Scheme.New(resource.GVK())
			if err == nil {
				err = item.(interface{ Unmarshal([]byte) error }).Unmarshal(raw)
			}
			if err != nil {
				return err
			}
			return visit(item)
		})
	}}, err
}

// eachField visits each of a message's fields that has that number.
func eachField(message []byte, wanted protowire.Number, visit func([]byte) error) error {
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return fmt.Errorf("the answer is damaged: %w", protowire.ParseError(length))
		}
		if number == wanted && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			if err := visit(value); err != nil {
				return err
			}
		}
		message = message[length:]
	}
	return nil
}
