package step

import (
	"context"
	"fmt"
	"time"
)

// Pause lets time pass.
type Pause struct {
	For time.Duration `json:"for" required:"true" doc:"How long to wait, such as 90s or 10m."`
}

// Run implements Action. A pause that was cut short starts again when the run is resumed.
func (p *Pause) Run(ctx context.Context, r Runner) (Outputs, error) {
	r.Extend(p.For)
	return nil, r.Sleep(ctx, p.For, fmt.Sprintf("pausing for %s", p.For))
}
