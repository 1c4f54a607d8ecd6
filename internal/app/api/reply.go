package api

import (
	"bufio"
	"errors"
	"io"
	"net/http"

	"countersign/internal/approval"
	"countersign/internal/httpdoor"
)

// reply answers with what an operation returned, unless that is an error.
func (r *request) reply(v any, err error) error {
	if err != nil {
		return err
	}
	return r.write(http.StatusOK, v)
}

func (r *request) created(path string, v any) error {
	r.w.Header().Set("Location", Prefix+path)
	return r.write(http.StatusCreated, v)
}

// large is a record that writes itself in pieces.
type large interface{ WriteJSON(io.Writer) error }

func (r *request) write(status int, v any) error {
	record, ok := v.(large)
	if !ok {
		return httpdoor.WriteJSON(r.w, status, "application/json", v)
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	body := bufio.NewWriter(r.w)
	if errors.Join(record.WriteJSON(body), body.WriteByte('\n'), body.Flush()) != nil {
		panic(http.ErrAbortHandler) // the status has gone, so only a cut connection can tell the client
	}
	return nil
}

func (a api) refuse(w http.ResponseWriter, r *http.Request, err error) {
	httpdoor.Refuse(w, httpdoor.Explain(r.Context(), err, httpdoor.RequestID(w), func() { a.logFault(w, r, err) }))
}

func (a api) logFault(w http.ResponseWriter, r *http.Request, err error) {
	a.Log.Error("request failed", "request", httpdoor.RequestID(w), "route", r.Pattern, "id", approval.Prefix(r.PathValue("id"), approval.MaxName), "error", err)
}
