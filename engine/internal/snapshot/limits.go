package snapshot

import (
	"fmt"
	"io"
)

// The limits on a file. Each is far above what the largest cluster gives.
const (
	MaxFileSize int64 = 32 << 30
	// MaxItems counts a file's documents and the items of its Lists.
	MaxItems = 2_000_000
	// MaxItemSize is for one item, or a document less its items, as it is written.
	MaxItemSize = 16 << 20
	// MaxUnsplit is the size up to which a file that cannot be read item by item,
	// because its items share anchors, is read in one piece.
	MaxUnsplit = 16 << 20
	// MaxNesting is how deep maps and lists may nest.
	MaxNesting = 200
	// MaxExpansion is how many bytes all of a file's YAML aliases may stand for.
	MaxExpansion = 32 << 20
)

var (
	errFileSize = fmt.Errorf("the file is larger than the limit of %d GiB; split it into a folder of files", MaxFileSize>>30)
	errItems    = fmt.Errorf("the file has more than the limit of %d objects; leave out kinds that the runbook does not read", MaxItems)
	errItemSize = fmt.Errorf("what starts here is larger than the limit of %d MiB for one object; "+
		"if it is a list, lay it out as `kubectl get -o yaml` or `-o json` does", MaxItemSize>>20)
	errNesting   = fmt.Errorf("values nest more than %d deep, which no Kubernetes object does; remove them", MaxNesting)
	errExpansion = fmt.Errorf("the file's aliases expand to more than %d MiB; write the values out", MaxExpansion>>20)
)

// A boundedReader holds a pipe, whose size is not known, to the limit on a file.
type boundedReader struct {
	io.Reader
	left int64
}

func (b *boundedReader) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		return 0, errFileSize
	}
	return n, err
}
