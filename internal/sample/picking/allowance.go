package picking

import "context"

type allowanceKey struct{}

// AllowEdges returns a context under which an expansion fails, as at its limit, before it draws
// more edges than its caller has reserved memory for.
func AllowEdges(ctx context.Context, edges int) context.Context {
	return context.WithValue(ctx, allowanceKey{}, edges)
}

// AllowedEdges returns the allowance of ctx, or limit if that is lower or there is none.
func AllowedEdges(ctx context.Context, limit int) int {
	if edges, set := ctx.Value(allowanceKey{}).(int); set {
		return min(edges, limit)
	}
	return limit
}
