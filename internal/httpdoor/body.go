package httpdoor

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"countersign/internal/approval"
)

// ReadBody returns a request's body, without a byte order mark or the space around it.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > approval.MaxBody {
		return nil, tooLarge(w)
	}
	data, err := io.ReadAll(io.LimitReader(r.Body, approval.MaxBody+1))
	switch {
	case approval.CodeOf(err) != "", errors.Is(err, context.Canceled):
		return nil, err // it did not get through the queue
	case err != nil:
		return nil, approval.Errorf(approval.BadRequest, "The request body did not arrive whole.")
	case len(data) > approval.MaxBody:
		return nil, tooLarge(w)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))), nil
}

func tooLarge(w http.ResponseWriter) error {
	w.Header().Set("Connection", "close") // or the server reads on before it answers
	return approval.Errorf(approval.TooLarge, "The request body is larger than the limit of %d MiB.", approval.MaxBody>>20)
}
