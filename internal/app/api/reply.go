package api

import (
	"net/http"

	"countersign/internal/approval"
	"countersign/internal/httpdoor"
)

// reply answers with what an operation returned, unless that is an error.
func (r *request) reply(v any, err error) error {
	if err != nil {
		return err
	}
	return httpdoor.WriteJSON(r.w, http.StatusOK, "application/json", v)
}

func (r *request) created(path string, v any) error {
	r.w.Header().Set("Location", Prefix+path)
	return httpdoor.WriteJSON(r.w, http.StatusCreated, "application/json", v)
}

func (a api) refuse(w http.ResponseWriter, r *http.Request, err error) {
	httpdoor.Refuse(w, httpdoor.Explain(r.Context(), err, httpdoor.RequestID(w), func() { a.logFault(w, r, err) }))
}

func (a api) logFault(w http.ResponseWriter, r *http.Request, err error) {
	a.Log.Error("request failed", "request", httpdoor.RequestID(w), "route", r.Pattern, "id", approval.Prefix(r.PathValue("id"), approval.MaxName), "error", err)
}
