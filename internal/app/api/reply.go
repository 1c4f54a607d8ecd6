package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"countersign/internal/approval"
	"countersign/internal/httpstatus"
)

// The codes that only HTTP has.
const (
	codeWrongMethod approval.Code = "method_not_allowed"
	codeInternal    approval.Code = "internal"
	codeUnavailable approval.Code = "unavailable"
)

// reply answers with what an operation returned, unless that is an error.
func (r *request) reply(v any, err error) error {
	if err != nil {
		return err
	}
	return writeJSON(r.w, http.StatusOK, "application/json", v)
}

func (r *request) created(path string, v any) error {
	r.w.Header().Set("Location", Prefix+path)
	return writeJSON(r.w, http.StatusCreated, "application/json", v)
}

func writeJSON(w http.ResponseWriter, status int, contentType string, v any) error {
	var body bytes.Buffer
	enc := json.NewEncoder(&body)
	enc.SetEscapeHTML(false) // arguments keep their bytes
	if err := enc.Encode(v); err != nil {
		return err
	}
	send(w, status, contentType, body.Bytes())
	return nil
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only when nobody is left to tell
}

// problem is an error as RFC 9457 describes it.
type problem struct {
	Type    string          `json:"type"`
	Title   string          `json:"title"`
	Status  int             `json:"status"`
	Code    approval.Code   `json:"code"`
	Detail  string          `json:"detail"`
	Field   string          `json:"field,omitempty"`
	Pending []approval.Call `json:"pending_approvals,omitempty"`
}

func (p problem) write(w http.ResponseWriter) {
	p.Type, p.Title = "about:blank", http.StatusText(p.Status)
	header := w.Header()
	if p.Code == approval.Unauthenticated {
		header.Set("WWW-Authenticate", `Bearer realm="countersign"`)
	}
	if p.Code == approval.RateLimited && header.Get("Retry-After") == "" {
		header.Set("Retry-After", "60") // the requester's calls wait for a person
	}
	if writeJSON(w, p.Status, "application/problem+json", p) != nil {
		w.WriteHeader(p.Status)
	}
}

// refuse answers with a refusal's own words. A fault's go only to the log.
func (a api) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal, refused := errors.AsType[*approval.Error](err)
	switch {
	case refused:
		problem{Status: httpstatus.Of(refusal.Code), Code: refusal.Code, Detail: refusal.Message, Field: refusal.Field, Pending: refusal.Pending}.write(w)
	case r.Context().Err() != nil: // whoever still listens has met a shutdown
		problem{Status: http.StatusServiceUnavailable, Code: codeUnavailable, Detail: "The server is stopping. Send the request again."}.write(w)
	default:
		a.logFault(w, r, err)
		detail := "The fault is ours. The server's log has it under the request id " + requestID(w) + "."
		problem{Status: http.StatusInternalServerError, Code: codeInternal, Detail: detail}.write(w)
	}
}

func (a api) logFault(w http.ResponseWriter, r *http.Request, err error) {
	a.Log.Error("request failed", "request", requestID(w), "route", r.Pattern, "id", approval.Prefix(r.PathValue("id"), approval.MaxName), "error", err)
}

func requestID(w http.ResponseWriter) string { return w.Header().Get("X-Request-Id") }
