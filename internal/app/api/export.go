package api

import (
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
	file := &download{w: r.w, contentType: format.ContentType(), name: format.FileName(filter)}
	err = a.Audit.Export(r.Context(), r.actor, format, filter, file)
	switch {
	case err == nil:
		file.begin() // an empty file has had no write
	case file.begun:
		a.logFault(r.w, r.Request, err)
		panic(http.ErrAbortHandler) // a response that ended well would pass for the whole file
	}
	return err
}

// download sends a file's headers with its first bytes, so that until then an
// error can still be answered as one.
type download struct {
	w                 http.ResponseWriter
	contentType, name string
	begun             bool
}

func (d *download) begin() {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Type", d.contentType)
		d.w.Header().Set("Content-Disposition", `attachment; filename="`+d.name+`"`)
		d.w.WriteHeader(http.StatusOK)
	}
}

func (d *download) Write(p []byte) (int, error) {
	d.begin()
	return d.w.Write(p)
}
