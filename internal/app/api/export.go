package api

import (
	"io"
	"net/http"

	"countersign/internal/audit"
)

func (a api) export(r *request) error {
	if err := a.Audit.Authorize(r.actor); err != nil {
		return err
	}
	format, err := audit.ParseFormat(r.query.Get("format"))
	if err != nil {
		return err
	}
	filter, err := audit.ParseFilter(r.query)
	if err != nil {
		return err
	}
	header := http.Header{
		"Content-Type":        {format.ContentType()},
		"Content-Disposition": {`attachment; filename="` + format.FileName(filter) + `"`},
	}
	return r.stream(http.StatusOK, header, func(w io.Writer) error { return a.Audit.Export(r.Context(), r.actor, format, filter, w) })
}
