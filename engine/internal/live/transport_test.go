package live

import (
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhichRequestsNeedTheLock(t *testing.T) {
	for request, want := range map[string]bool{
		"GET /api/v1/nodes":                                                        false,
		"PATCH /api/v1/nodes/a":                                                    true,
		"PATCH /api/v1/nodes/a?dryRun=All":                                         false,
		"DELETE /api/v1/namespaces/a":                                              true,
		"POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews":              false,
		"POST /k8s/clusters/a/apis/authentication.k8s.io/v1/selfsubjectreviews":    false,
		"PATCH /apis/rbac.authorization.k8s.io/v1/clusterroles/selfsubjectreviews": true,
		"POST /api/v1/namespaces/selfsubject/configmaps":                           true,
	} {
		method, path, _ := strings.Cut(request, " ")
		if got := stores(httptest.NewRequestWithContext(t.Context(), method, path, nil)); got != want {
			t.Errorf("%s: got %t", request, got)
		}
	}
}

func TestOnlyTheLockIsKeptDuringARetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var throttled transport
		throttled.holdBack(time.Minute)
		began := time.Now()

		if err := throttled.awaitTurn(unguarded(t.Context())); err != nil || time.Since(began) != 0 {
			t.Errorf("the lock's request waited %s: %v", time.Since(began), err)
		}
		if err := throttled.awaitTurn(t.Context()); err != nil || time.Since(began) != time.Minute {
			t.Errorf("another request waited %s: %v", time.Since(began), err)
		}
	})
}
