package proxy

import (
	"encoding/json"
	"net"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Fault answers a request in place of the API server.
type Fault func(http.ResponseWriter, *http.Request)

// Drop is the Fault that closes the request's connection without an answer. Every
// other request on that connection loses its answer too.
func Drop(_ http.ResponseWriter, r *http.Request) {
	_ = r.Context().Value(connectionKey{}).(net.Conn).Close() // the client may have gone first
	panic(http.ErrAbortHandler)
}

var reasons = map[int]metav1.StatusReason{
	http.StatusUnauthorized:        metav1.StatusReasonUnauthorized,
	http.StatusForbidden:           metav1.StatusReasonForbidden,
	http.StatusConflict:            metav1.StatusReasonConflict,
	http.StatusGone:                metav1.StatusReasonExpired,
	http.StatusTooManyRequests:     metav1.StatusReasonTooManyRequests,
	http.StatusInternalServerError: metav1.StatusReasonInternalError,
	http.StatusServiceUnavailable:  metav1.StatusReasonServiceUnavailable,
	http.StatusGatewayTimeout:      metav1.StatusReasonTimeout,
}

// Status answers with a code, and the Status object that an API server gives with it.
func Status(code int) Fault {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(metav1.Status{ // the client may have gone
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
			Status:   metav1.StatusFailure, Code: int32(code), Reason: reasons[code],
			Message: "the fault proxy says: " + http.StatusText(code),
		})
	}
}

// Throttle answers 429, and asks the client to come back in that many seconds.
func Throttle(seconds int) Fault {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
		Status(http.StatusTooManyRequests)(w, r)
	}
}
