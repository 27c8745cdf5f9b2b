package live

import "context"

type warnKey struct{}

// warning returns a context whose requests pass the server's warnings to warn, if that is set.
func warning(ctx context.Context, warn func(string)) context.Context {
	return context.WithValue(ctx, warnKey{}, warn)
}

// A forwarder hands each warning to its request's receiver.
type forwarder struct{}

func (forwarder) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, message string) {
	if warn, _ := ctx.Value(warnKey{}).(func(string)); warn != nil && message != "" {
		warn(message)
	}
}
