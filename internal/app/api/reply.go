package api

import (
	"io"
	"maps"
	"net/http"

	"countersign/internal/approval"
	"countersign/internal/httpdoor"
)

// pieceSize is how much of a long answer is gathered before it is sent.
const pieceSize = 32 << 10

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
	return r.stream(status, http.Header{"Content-Type": {"application/json"}}, func(w io.Writer) error {
		body := &pieces{w: w}
		if err := record.WriteJSON(body); err != nil {
			return err
		}
		return body.send([]byte("\n"))
	})
}

// pieces gathers short writes. Unlike bufio it never splits a long one, whose
// start would give up the request's turn before there was room for the rest.
type pieces struct {
	w        io.Writer
	gathered []byte
}

func (p *pieces) Write(text []byte) (int, error) {
	if len(p.gathered)+len(text) >= pieceSize {
		return len(text), p.send(text)
	}
	p.gathered = append(p.gathered, text...)
	return len(text), nil
}

func (p *pieces) send(last []byte) error {
	piece := append(p.gathered, last...)
	p.gathered = nil
	_, err := p.w.Write(piece)
	return err
}

// stream sends the headers with the first bytes, so that until then an error can
// still be answered as one.
func (r *request) stream(status int, header http.Header, write func(io.Writer) error) error {
	out := &answer{w: r.w, status: status, header: header}
	err := write(out)
	switch {
	case err == nil:
		out.begin() // an empty file has had no write
	case out.begun:
		if !out.hungUp {
			r.logFault(err)
		}
		panic(http.ErrAbortHandler) // a response that ended well would pass for the whole
	}
	return err
}

type answer struct {
	w             http.ResponseWriter
	status        int
	header        http.Header
	begun, hungUp bool
}

func (a *answer) begin() {
	if !a.begun {
		a.begun = true
		maps.Copy(a.w.Header(), a.header)
		a.w.WriteHeader(a.status)
	}
}

func (a *answer) Write(p []byte) (int, error) {
	a.begin()
	n, err := a.w.Write(p)
	a.hungUp = err != nil
	return n, err
}

func (r *request) refuse(err error) {
	httpdoor.Refuse(r.w, httpdoor.Explain(r.Context(), err, httpdoor.RequestID(r.w), func() { r.logFault(err) }))
}

func (r *request) logFault(err error) {
	r.log.Error("request failed", "request", httpdoor.RequestID(r.w), "route", r.Pattern, "id", approval.Prefix(r.PathValue("id"), approval.MaxName), "error", err)
}
